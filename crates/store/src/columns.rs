//! Values to and from the two column types that both databases treat alike: TEXT and BIGINT.

use std::{fmt::Display, str::FromStr};

use jiff::Timestamp;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Row, any::AnyRow};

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

pub(crate) fn flag(row: &AnyRow, column: &str) -> Result<bool, StoreError> {
    Ok(row.try_get::<i64, _>(column)? != 0)
}

/// The first column of each row, as JSON.
pub(crate) fn records<T: DeserializeOwned>(rows: impl IntoIterator<Item = AnyRow>) -> Result<Vec<T>, StoreError> {
    let record =
        |row: AnyRow| serde_json::from_str(&row.try_get::<String, _>(0)?).map_err(|error| corrupt("record", error));
    rows.into_iter().map(record).collect()
}

/// Reads a column that may be NULL with one of the functions above.
pub(crate) fn nullable<T>(
    row: &AnyRow,
    column: &str,
    read: fn(&AnyRow, &str) -> Result<T, StoreError>,
) -> Result<Option<T>, StoreError> {
    use sqlx::ValueRef;
    if row.try_get_raw(column)?.is_null() { Ok(None) } else { read(row, column).map(Some) }
}

fn corrupt(column: &str, error: impl Display) -> StoreError {
    StoreError::Corrupt(format!("{column}: {error}"))
}
