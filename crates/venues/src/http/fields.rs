//! Reading a venue's JSON. An empty string or null is absent, and what is absent or unreadable is never a zero.

use std::{fmt::Display, str::FromStr};

use jiff::Timestamp;
use serde_json::Value;

use crate::VenueError;

pub(crate) trait Fields {
    fn field(&self, name: &str) -> &Value;

    /// Empty if absent. Match on it with a catch-all, since venues add values.
    fn text(&self, name: &str) -> &str {
        self.field(name).as_str().unwrap_or_default()
    }

    fn maybe<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, VenueError> {
        let text = match self.field(name) {
            Value::Null => return Ok(None),
            Value::String(text) if text.is_empty() => return Ok(None),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        // The value is left out of the message, because nothing says what it holds.
        text.parse().map(Some).map_err(|_| unreadable(name))
    }

    fn required<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T, VenueError> {
        self.maybe(name)?.ok_or_else(|| unreadable(name))
    }

    /// For a price that the venue writes as zero when it is not set.
    fn unless_zero<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>, VenueError> {
        if self.maybe::<rust_decimal::Decimal>(name)?.is_some_and(|number| number.is_zero()) {
            Ok(None)
        } else {
            self.maybe(name)
        }
    }

    fn millis(&self, name: &str) -> Result<Timestamp, VenueError> {
        Timestamp::from_millisecond(self.required(name)?).map_err(|_| unreadable(name))
    }

    /// A missing list is an error: it must not read as "no positions".
    fn list(&self, name: &str) -> Result<&[Value], VenueError> {
        self.field(name).as_array().map(Vec::as_slice).ok_or_else(|| unreadable(name))
    }
}

/// A name that is a number indexes a list, as in a candle's row.
impl Fields for Value {
    fn field(&self, name: &str) -> &Value {
        name.parse::<usize>().map_or_else(|_| &self[name], |index| &self[index])
    }
}

/// As [`Fields::list`], without a copy.
pub(crate) fn take_list(object: &mut Value, name: &str) -> Result<Vec<Value>, VenueError> {
    object.get_mut(name).and_then(Value::as_array_mut).map(std::mem::take).ok_or_else(|| unreadable(name))
}

pub(crate) fn unreadable(name: &str) -> VenueError {
    VenueError::Unknown(format!("the reply's `{name}` is missing or cannot be read"))
}
