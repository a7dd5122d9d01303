//! Reading the fields of a filter, so that a fault names its field.

use std::fmt;

use jiff::Timestamp;
use lastword_gate::wrapper::clipped;

use super::time;

const MAX_CAUSE_CHARS: usize = 200;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FieldFault {
    pub field: &'static str,
    pub cause: String,
}

impl FieldFault {
    pub fn new(field: &'static str, cause: impl ToString) -> FieldFault {
        FieldFault { field, cause: clipped(&cause.to_string(), MAX_CAUSE_CHARS) }
    }
}

impl fmt::Display for FieldFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, self.cause)
    }
}

pub fn read_field<T, E: ToString>(
    name: &'static str,
    given: &Option<String>,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<Option<T>, FieldFault> {
    let Some(text) = given else { return Ok(None) };
    parse(text.trim()).map(Some).map_err(|error| FieldFault::new(name, error))
}

/// The fields `since` and `until`, in that order.
pub fn read_span(since: &Option<String>, until: &Option<String>) -> Result<[Option<Timestamp>; 2], FieldFault> {
    let span = [read_field("since", since, time)?, read_field("until", until, time)?];
    match span {
        [Some(start), Some(end)] if end <= start => Err(FieldFault::new("until", "it has to be later than the start")),
        _ => Ok(span),
    }
}
