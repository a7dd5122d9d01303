//! Arrow's column types, and their values as a CSV file would spell them.

use std::fmt::{Display, Write};

use jiff::{Timestamp, tz::TimeZone};
use polars_arrow_format::ipc::{DateUnit, FieldRef, Precision, TimeUnit, TypeRef};

use super::Fault;

const NANOSECONDS_A_DAY: i128 = 86_400_000_000_000;
/// What a cell of an unread type says. It is an error only in a column that is needed.
const UNREAD: &str = "(a column type that is not read)";

#[derive(Debug)]
pub(super) enum Kind {
    Null,
    Whole {
        bytes: usize,
        is_signed: bool,
    },
    Single,
    Double,
    Time {
        nanoseconds_each: i128,
        zone: Option<TimeZone>,
    },
    Date {
        bytes: usize,
        nanoseconds_each: i128,
    },
    Text {
        offset_bytes: usize,
    },
    /// Not read. Each batch says how many more buffers it has.
    View,
    Unread {
        buffers: u64,
    },
}

impl Kind {
    pub fn of(field: FieldRef) -> Result<Kind, Fault> {
        if field.dictionary()?.is_some() {
            return Ok(Kind::Unread { buffers: 2 });
        }
        if field.children()?.is_some_and(|children| !children.is_empty()) {
            return Err(Fault::Unsupported("it has a column of lists or records; save it without that column"));
        }
        Ok(match field.type_()?.ok_or(Fault::Damaged)? {
            TypeRef::Null(_) => Kind::Null,
            TypeRef::Int(int) => match int.bit_width()? {
                bits @ (8 | 16 | 32 | 64) => Kind::Whole { bytes: bits as usize / 8, is_signed: int.is_signed()? },
                _ => return Err(Fault::Damaged),
            },
            TypeRef::FloatingPoint(float) if float.precision()? == Precision::Single => Kind::Single,
            TypeRef::FloatingPoint(float) if float.precision()? == Precision::Double => Kind::Double,
            TypeRef::Timestamp(time) => {
                // A time with any zone is stored in UTC. The zone only says how to show it.
                let name = time.timezone()?.filter(|name| !name.is_empty());
                let zone = name.map(|name| TimeZone::get(name).unwrap_or(TimeZone::UTC));
                Kind::Time { nanoseconds_each: nanoseconds_in(time.unit()?), zone }
            }
            TypeRef::Date(date) => match date.unit()? {
                DateUnit::Day => Kind::Date { bytes: 4, nanoseconds_each: NANOSECONDS_A_DAY },
                DateUnit::Millisecond => Kind::Date { bytes: 8, nanoseconds_each: 1_000_000 },
            },
            TypeRef::Utf8(_) => Kind::Text { offset_bytes: 4 },
            TypeRef::LargeUtf8(_) => Kind::Text { offset_bytes: 8 },
            TypeRef::Utf8View(_) | TypeRef::BinaryView(_) => Kind::View,
            TypeRef::Binary(_) | TypeRef::LargeBinary(_) => Kind::Unread { buffers: 3 },
            TypeRef::Struct(_) => Kind::Unread { buffers: 1 },
            _ => Kind::Unread { buffers: 2 },
        })
    }

    /// How many buffers such a column has in each batch.
    pub fn buffers(&self) -> u64 {
        match self {
            Kind::Null => 0,
            Kind::Text { .. } => 3,
            Kind::Unread { buffers } => *buffers,
            _ => 2,
        }
    }
}

fn nanoseconds_in(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// One column of one batch.
pub(super) struct Column {
    /// A bit for each row, set if it has a value. Empty if all have.
    validity: Vec<u8>,
    /// For text, the offsets into `text`.
    values: Vec<u8>,
    text: Vec<u8>,
}

impl Column {
    pub fn new(buffers: Vec<Vec<u8>>) -> Column {
        let mut buffers = buffers.into_iter();
        let validity = buffers.next().unwrap_or_default();
        let values = buffers.next().unwrap_or_default();
        let text = buffers.next().unwrap_or_default();
        Column { validity, values, text }
    }

    /// Appends a row's value, or nothing if it has none. `None` if the buffers do not hold it.
    pub fn write(&self, kind: &Kind, row: usize, out: &mut String) -> Option<()> {
        if !self.validity.is_empty() && self.validity.get(row / 8)? & (1 << (row % 8)) == 0 {
            return Some(());
        }
        let mut put = |value: &dyn Display| write!(out, "{value}").ok();
        match kind {
            Kind::Null => Some(()),
            Kind::Whole { bytes, is_signed: true } => put(&self.signed(row, *bytes)?),
            Kind::Whole { bytes, is_signed: false } => put(&self.bits(row, *bytes)?),
            // A float prints as the shortest decimal that reads back to it, which is the price that the venue sent.
            Kind::Single => match f32::from_bits(self.bits(row, 4)?.try_into().ok()?) {
                missing if missing.is_nan() => Some(()),
                number => put(&number),
            },
            Kind::Double => match f64::from_bits(self.bits(row, 8)?) {
                missing if missing.is_nan() => Some(()),
                number => put(&number),
            },
            Kind::Time { nanoseconds_each, zone } => {
                let time = self.time(row, 8, *nanoseconds_each)?;
                match zone {
                    Some(zone) => put(&time.display_with_offset(zone.to_offset(time))),
                    None => put(&TimeZone::UTC.to_datetime(time)),
                }
            }
            Kind::Date { bytes, nanoseconds_each } => {
                put(&TimeZone::UTC.to_datetime(self.time(row, *bytes, *nanoseconds_each)?).date())
            }
            Kind::Text { offset_bytes } => {
                let start = usize::try_from(self.bits(row, *offset_bytes)?).ok()?;
                let end = usize::try_from(self.bits(row + 1, *offset_bytes)?).ok()?;
                put(&str::from_utf8(self.text.get(start..end)?).ok()?)
            }
            Kind::View | Kind::Unread { .. } => put(&UNREAD),
        }
    }

    fn bits(&self, row: usize, bytes: usize) -> Option<u64> {
        let mut wide = [0; 8];
        wide[..bytes].copy_from_slice(self.values.get(row * bytes..(row + 1) * bytes)?);
        Some(u64::from_le_bytes(wide))
    }

    fn signed(&self, row: usize, bytes: usize) -> Option<i64> {
        // Shifting up and back spreads the sign.
        let unused = 64 - 8 * bytes;
        Some((self.bits(row, bytes)? << unused).cast_signed() >> unused)
    }

    fn time(&self, row: usize, bytes: usize, nanoseconds_each: i128) -> Option<Timestamp> {
        let nanoseconds = i128::from(self.signed(row, bytes)?) * nanoseconds_each;
        let seconds = i64::try_from(nanoseconds.div_euclid(1_000_000_000)).ok()?;
        Timestamp::new(seconds, i32::try_from(nanoseconds.rem_euclid(1_000_000_000)).ok()?).ok()
    }
}
