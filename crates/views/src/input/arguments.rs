//! A tool's arguments, unwrapped by its schema and then read strictly. Null and empty text mean absent.

use std::ops::RangeInclusive;

use lastword_gate::{
    number::decimal,
    proposal::{Refusal, RefusalCode},
    unwrapping::ToolSpec,
    wrapper::clipped,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

const MAX_TEXT_CHARS: usize = 500;

/// A call's arguments. Each is taken once, and [`Arguments::finish`] refuses any that is left.
pub struct Arguments {
    given: Map<String, Value>,
    /// The names that have been asked for so far.
    expected: Vec<&'static str>,
    code: RefusalCode,
    /// What goes before a name in a refusal, for the fields of an object.
    prefix: String,
}

#[derive(Deserialize)]
struct Number(#[serde(deserialize_with = "decimal")] Decimal);

impl Arguments {
    /// Unwraps what was sent. Clients wrap arguments as models do, so they go through the same step.
    pub fn of(tool: &ToolSpec, sent: Map<String, Value>) -> Result<Arguments, Refusal> {
        let refused = |why: String| RefusalCode::InvalidArgument.because(why, "Correct it, and call again.");
        match tool.unwrap_arguments(sent.into()).map_err(refused)? {
            Value::Object(given) => Ok(Arguments::new(given)),
            _ => Err(refused("the arguments are not an object".into())),
        }
    }

    fn new(mut given: Map<String, Value>) -> Arguments {
        given.retain(|_, value| !value.is_null() && *value != "");
        Arguments { given, expected: Vec::new(), code: RefusalCode::InvalidArgument, prefix: String::new() }
    }

    /// The fields of an object argument, whose faults get their own `code`.
    pub fn object(&mut self, name: &'static str, code: RefusalCode) -> Result<Arguments, Refusal> {
        Ok(Arguments { code, prefix: format!("{name}."), ..Arguments::new(self.required(name)?) })
    }

    pub fn optional<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<Option<T>, Refusal> {
        self.expected.push(name);
        let Some(value) = self.given.remove(name) else { return Ok(None) };
        T::deserialize(&value).map(Some).map_err(|error| self.invalid(name, &clipped(&error.to_string(), 200)))
    }

    pub fn required<T: DeserializeOwned>(&mut self, name: &'static str) -> Result<T, Refusal> {
        self.optional(name)?.ok_or_else(|| self.missing(name))
    }

    /// A whole number in `range`, however it was written.
    pub fn whole<T: TryFrom<u64>>(
        &mut self,
        name: &'static str,
        range: RangeInclusive<u64>,
    ) -> Result<Option<T>, Refusal> {
        let Some(Number(number)) = self.optional(name)? else { return Ok(None) };
        let whole = number.to_u64().filter(|whole| Decimal::from(*whole) == number && range.contains(whole));
        let fault =
            || self.invalid(name, &format!("{number} is not a whole number from {} to {}", range.start(), range.end()));
        whole.and_then(|whole| whole.try_into().ok()).map(Some).ok_or_else(fault)
    }

    /// Text of a bounded length, trimmed.
    pub fn text(&mut self, name: &'static str) -> Result<Option<String>, Refusal> {
        match self.optional::<String>(name)? {
            Some(text) if text.chars().count() > MAX_TEXT_CHARS || text.contains('\0') => {
                Err(self.invalid(name, &format!("expected text of at most {MAX_TEXT_CHARS} characters")))
            }
            text => Ok(text.map(|text| text.trim().to_owned())),
        }
    }

    pub fn required_text(&mut self, name: &'static str) -> Result<String, Refusal> {
        self.text(name)?.ok_or_else(|| self.missing(name))
    }

    /// Refuses any argument that was not taken. Call it before acting, so that a refusal changes nothing.
    pub fn finish(self, purpose: &str) -> Result<(), Refusal> {
        let Some(extra) = self.given.keys().next() else { return Ok(()) };
        let takes = if self.expected.is_empty() { "no parameters".to_owned() } else { self.expected.join(", ") };
        Err(self.code.because(
            format!("`{}` is not a parameter of {purpose}", clipped(extra, 60)),
            format!("Leave it out; {purpose} takes {takes}."),
        ))
    }

    pub fn missing(&self, name: &str) -> Refusal {
        self.code.because(format!("`{}{name}` is required", self.prefix), "Add it, and call again.")
    }

    pub fn invalid(&self, name: &str, why: &str) -> Refusal {
        self.code.because(format!("`{}{name}`: {why}", self.prefix), "Correct it, and call again.")
    }
}
