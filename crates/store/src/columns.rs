//! Values to and from the two column types that both databases treat alike: TEXT and BIGINT.

use std::{fmt::Display, str::FromStr};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    Any, AssertSqlSafe, Row, ValueRef,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use crate::StoreError;

pub(crate) fn to_json(value: &impl Serialize) -> Result<String, StoreError> {
    serde_json::to_string(value).map_err(|error| StoreError::Corrupt(error.to_string()))
}

pub(crate) fn text(row: &AnyRow, column: &str) -> Result<String, StoreError> {
    Ok(row.try_get(column)?)
}

pub(crate) fn json<T: DeserializeOwned>(row: &AnyRow, column: &str) -> Result<T, StoreError> {
    serde_json::from_str(&text(row, column)?).map_err(|error| corrupt(column, error))
}

pub(crate) fn parsed<T: FromStr<Err: Display>>(row: &AnyRow, column: &str) -> Result<T, StoreError> {
    text(row, column)?.parse().map_err(|error| corrupt(column, error))
}

pub(crate) fn time(row: &AnyRow, column: &str) -> Result<Timestamp, StoreError> {
    Timestamp::from_millisecond(row.try_get(column)?).map_err(|error| corrupt(column, error))
}

/// UTC days since 1970.
pub(crate) fn day(time: Timestamp) -> i64 {
    time.as_second().div_euclid(86_400)
}

pub(crate) fn integer(row: &AnyRow, column: &str) -> Result<i64, StoreError> {
    Ok(row.try_get(column)?)
}

pub(crate) fn flag(row: &AnyRow, column: &str) -> Result<bool, StoreError> {
    Ok(integer(row, column)? != 0)
}

/// The first column of each row, as JSON.
pub(crate) fn records<T: DeserializeOwned>(rows: impl IntoIterator<Item = AnyRow>) -> Result<Vec<T>, StoreError> {
    let read =
        |row: AnyRow| serde_json::from_str(&row.try_get::<String, _>(0)?).map_err(|error| corrupt("record", error));
    rows.into_iter().map(read).collect()
}

/// The first column of the row, if there is one, as JSON.
pub(crate) fn record<T: DeserializeOwned>(row: Option<AnyRow>) -> Result<Option<T>, StoreError> {
    Ok(records(row)?.pop())
}

/// Reads a column that may be NULL with one of the functions above.
pub(crate) fn nullable<T>(
    row: &AnyRow,
    column: &str,
    read: fn(&AnyRow, &str) -> Result<T, StoreError>,
) -> Result<Option<T>, StoreError> {
    if row.try_get_raw(column)?.is_null() { Ok(None) } else { read(row, column).map(Some) }
}

/// What follows VALUES in an insert, such as `($1, $2), ($3, $4)` for two rows of two columns.
pub(crate) fn placeholders(rows: usize, columns: usize) -> String {
    let of_row = |row: usize| {
        let places: Vec<_> = (1..=columns).map(|column| format!("${}", row * columns + column)).collect();
        format!("({})", places.join(", "))
    };
    (0..rows).map(of_row).collect::<Vec<_>>().join(", ")
}

/// A statement that ends in `IN`, completed with a list of texts. There has to be at least one.
pub(crate) fn among<'a>(
    start: &str,
    texts: impl ExactSizeIterator<Item = &'a str>,
) -> Query<'static, Any, AnyArguments> {
    let query = sqlx::query(AssertSqlSafe(format!("{start} {}", placeholders(1, texts.len()))));
    texts.fold(query, |query, text| query.bind(text.to_owned()))
}

fn corrupt(column: &str, error: impl Display) -> StoreError {
    StoreError::Corrupt(format!("{column}: {error}"))
}
