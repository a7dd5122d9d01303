//! Arrow's batches of columns, which Feather and Parquet are both read into, as a CSV file would spell them.

use std::fmt::{Display, Write};

use arrow_array::{Array, ArrowPrimitiveType, RecordBatch, cast::AsArray, types::*};
use arrow_schema::{ArrowError, DataType, Schema, TimeUnit};
use jiff::{SignedDuration, Timestamp, civil::Time, fmt::temporal::DateTimeParser, tz::TimeZone};

use super::{Fault, MAX_COLUMNS, MAX_LINE_BYTES, Row, decoded::Sink};
use crate::times::spell_local;

/// What such a cell says. It is an error only in a column that is needed.
const UNREAD: &str = "(a value that is not read)";

/// Appends the value in one row of a column.
type Spell<'a> = Box<dyn Fn(usize, &mut String) + 'a>;

/// The column names are row 0.
pub(super) fn decode(
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
    sink: &mut Sink,
) -> Result<(), Fault> {
    if schema.fields().len() > MAX_COLUMNS {
        return Err(Fault::TooManyColumns);
    }
    sink.put(0, Row::of(schema.fields().iter().map(|field| field.name().as_str())))?;
    let mut number = 0;
    for batch in batches {
        let batch = batch.map_err(Fault::damaged)?;
        let columns = Vec::from_iter(batch.columns().iter().map(|column| spelling(column)));
        for index in 0..batch.num_rows() {
            let mut row = Row { line: 0, text: String::with_capacity(128), spans: Vec::with_capacity(columns.len()) };
            for spell in &columns {
                let start = row.text.len();
                spell(index, &mut row.text);
                row.spans.push(start..row.text.len());
                if row.text.len() as u64 > MAX_LINE_BYTES {
                    return Err(Fault::RowTooLong);
                }
            }
            number += 1;
            sink.put(number, row)?;
        }
    }
    Ok(())
}

/// A null is an empty cell.
fn spelling(column: &dyn Array) -> Spell<'_> {
    let spell = spelling_of_values(column);
    Box::new(move |row, out| {
        if column.is_valid(row) {
            spell(row, out);
        }
    })
}

fn spelling_of_values(column: &dyn Array) -> Spell<'_> {
    match column.data_type() {
        DataType::Null => Box::new(|_, _| {}),
        DataType::Int8 => number::<Int8Type>(column),
        DataType::Int16 => number::<Int16Type>(column),
        DataType::Int32 => number::<Int32Type>(column),
        DataType::Int64 => number::<Int64Type>(column),
        DataType::UInt8 => number::<UInt8Type>(column),
        DataType::UInt16 => number::<UInt16Type>(column),
        DataType::UInt32 => number::<UInt32Type>(column),
        DataType::UInt64 => number::<UInt64Type>(column),
        DataType::Float32 => number::<Float32Type>(column),
        DataType::Float64 => number::<Float64Type>(column),
        DataType::Decimal32(..) => decimal::<Decimal32Type>(column),
        DataType::Decimal64(..) => decimal::<Decimal64Type>(column),
        DataType::Decimal128(..) => decimal::<Decimal128Type>(column),
        DataType::Utf8 => Box::new(|row, out| out.push_str(column.as_string::<i32>().value(row))),
        DataType::LargeUtf8 => Box::new(|row, out| out.push_str(column.as_string::<i64>().value(row))),
        DataType::Utf8View => Box::new(|row, out| out.push_str(column.as_string_view().value(row))),
        DataType::Date32 => time(spans::<Date32Type>(column, |days| SignedDuration::from_secs(days * 86_400)), None),
        DataType::Date64 => time(spans::<Date64Type>(column, SignedDuration::from_millis), None),
        DataType::Timestamp(unit, zone) => {
            let since_epoch = match unit {
                TimeUnit::Second => spans::<TimestampSecondType>(column, SignedDuration::from_secs),
                TimeUnit::Millisecond => spans::<TimestampMillisecondType>(column, SignedDuration::from_millis),
                TimeUnit::Microsecond => spans::<TimestampMicrosecondType>(column, SignedDuration::from_micros),
                TimeUnit::Nanosecond => spans::<TimestampNanosecondType>(column, SignedDuration::from_nanos),
            };
            time(since_epoch, zone.as_deref().filter(|zone| !zone.is_empty()))
        }
        DataType::Time32(TimeUnit::Second) => clock(spans::<Time32SecondType>(column, SignedDuration::from_secs)),
        DataType::Time32(TimeUnit::Millisecond) => {
            clock(spans::<Time32MillisecondType>(column, SignedDuration::from_millis))
        }
        DataType::Time64(TimeUnit::Microsecond) => {
            clock(spans::<Time64MicrosecondType>(column, SignedDuration::from_micros))
        }
        DataType::Time64(TimeUnit::Nanosecond) => {
            clock(spans::<Time64NanosecondType>(column, SignedDuration::from_nanos))
        }
        DataType::Dictionary(..) => category(column),
        _ => Box::new(|_, out| out.push_str(UNREAD)),
    }
}

fn put(out: &mut String, value: impl Display) {
    // Writing to a string cannot fail.
    let _ = write!(out, "{value}");
}

/// A float prints as the shortest decimal that reads back to it, which is the price that the venue sent.
fn number<T: ArrowPrimitiveType<Native: Display>>(column: &dyn Array) -> Spell<'_> {
    let values = column.as_primitive::<T>();
    Box::new(|row, out| {
        let value = values.value(row);
        // NaN, which does not compare even with itself, is a data frame's missing value.
        if value.partial_cmp(&value).is_some() {
            put(out, value);
        }
    })
}

fn decimal<T: DecimalType>(column: &dyn Array) -> Spell<'_> {
    let values = column.as_primitive::<T>();
    Box::new(|row, out| out.push_str(&values.value_as_string(row)))
}

fn category(column: &dyn Array) -> Spell<'_> {
    let column = column.as_any_dictionary();
    if column.values().is_empty() {
        return Box::new(|_, _| {});
    }
    let keys = column.normalized_keys();
    let spell = spelling(column.values());
    Box::new(move |row, out| spell(keys[row], out))
}

/// Each row's distance from the epoch, or from midnight.
type Spans<'a> = Box<dyn Fn(usize) -> SignedDuration + 'a>;

fn spans<T: ArrowPrimitiveType<Native: Into<i64>>>(column: &dyn Array, span: fn(i64) -> SignedDuration) -> Spans<'_> {
    let values = column.as_primitive::<T>();
    Box::new(move |row| span(values.value(row).into()))
}

/// A time with any zone is stored in UTC, and the zone only says how to show it. One with none is a local time.
fn time<'a>(since_epoch: Spans<'a>, zone: Option<&str>) -> Spell<'a> {
    let zone = zone.map(|name| DateTimeParser::new().parse_time_zone(name).unwrap_or(TimeZone::UTC));
    Box::new(move |row, out| match (Timestamp::from_duration(since_epoch(row)), &zone) {
        (Ok(time), Some(zone)) => put(out, time.display_with_offset(zone.to_offset(time))),
        (Ok(time), None) => out.push_str(&spell_local(TimeZone::UTC.to_datetime(time))),
        (Err(_), _) => out.push_str(UNREAD),
    })
}

fn clock(since_midnight: Spans<'_>) -> Spell<'_> {
    Box::new(move |row, out| match Time::midnight().checked_add(since_midnight(row)) {
        Ok(time) => put(out, time),
        Err(_) => out.push_str(UNREAD),
    })
}
