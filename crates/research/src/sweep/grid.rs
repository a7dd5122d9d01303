//! The variants that `--vary KEY=A,B,C` asks for.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

pub const MAX_VARIANTS: usize = 100_000;

/// The word for a setting that is not set, which is null in JSON.
const OFF: &str = "off";

/// One setting, and the values to try for it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Axis {
    pub key: String,
    pub values: Vec<Value>,
}

/// Every combination of its axes' values. The last axis changes fastest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Grid {
    axes: Vec<Axis>,
}

/// A value for each key. With no keys, it is the settings as they stand.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant(pub Map<String, Value>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum GridError {
    #[error("write it as KEY=A,B,C")]
    Syntax,
    #[error("a value is empty, or a bracket or a quote is not closed")]
    BrokenValue,
    #[error("the value {0} is given twice")]
    RepeatedValue(String),
    #[error("--vary names {0} twice; give all of its values at once")]
    RepeatedKey(String),
    #[error("--vary asks for {0} variants, and the most is 100,000")]
    TooManyVariants(String),
    #[error("--vary {variant}: {cause}")]
    Refused { variant: Variant, cause: String },
}

impl FromStr for Axis {
    type Err = GridError;

    /// A value is a number, `true`, `false`, `off`, a word, or a list in brackets.
    fn from_str(text: &str) -> Result<Axis, GridError> {
        let (key, written) = text.split_once('=').ok_or(GridError::Syntax)?;
        let key = key.trim();
        if key.split('.').any(str::is_empty) || key.contains(char::is_control) {
            return Err(GridError::Syntax);
        }
        let values: Vec<_> = split_at_commas(written)?.into_iter().map(parse_value).collect::<Result<_, _>>()?;
        let mut spellings = Vec::from_iter(values.iter().map(plain_spelling));
        spellings.sort_unstable();
        if let Some(pair) = spellings.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(GridError::RepeatedValue(pair[0].clone()));
        }
        Ok(Axis { key: key.into(), values })
    }
}

impl Axis {
    /// Each of its values, with nothing else changed.
    pub fn alone(&self) -> impl Iterator<Item = Variant> {
        self.values.iter().map(|value| Variant(Map::from_iter([(self.key.clone(), value.clone())])))
    }
}

impl Grid {
    pub fn new(axes: Vec<Axis>) -> Result<Grid, GridError> {
        for (place, axis) in axes.iter().enumerate() {
            if axes[..place].iter().any(|earlier| earlier.key == axis.key) {
                return Err(GridError::RepeatedKey(axis.key.clone()));
            }
        }
        let count = axes.iter().try_fold(1_usize, |count, axis| count.checked_mul(axis.values.len()));
        match count {
            Some(0) => Err(GridError::Syntax),
            Some(1..=MAX_VARIANTS) => Ok(Grid { axes }),
            Some(count) => Err(GridError::TooManyVariants(count.to_string())),
            None => Err(GridError::TooManyVariants("countless".into())),
        }
    }

    pub fn axes(&self) -> &[Axis] {
        &self.axes
    }

    /// How many variants there are. They are numbered from zero.
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    pub fn variant(&self, number: usize) -> Variant {
        let entry = |(place, axis): (usize, &Axis)| (axis.key.clone(), axis.values[self.choice(number, place)].clone());
        Variant(self.axes.iter().enumerate().map(entry).collect())
    }

    /// Which of its values the axis at `place` has in that variant.
    pub fn choice(&self, number: usize, place: usize) -> usize {
        let stride: usize = self.axes[place + 1..].iter().map(|axis| axis.values.len()).product();
        number / stride % self.axes[place].values.len()
    }
}

impl Variant {
    /// Reads settings from `document`, with each of these values at its dotted key.
    pub fn read<T: DeserializeOwned>(&self, mut document: Value) -> Result<T, GridError> {
        for (key, value) in &self.0 {
            self.put(&mut document, key, value)?;
        }
        self.read_as_it_is(document)
    }

    /// The same, from a document that has these values already.
    pub fn read_as_it_is<T: DeserializeOwned>(&self, document: Value) -> Result<T, GridError> {
        serde_json::from_value(document).map_err(|error| {
            self.refused(error.to_string().replace("invalid type: null", "this setting cannot be `off`"))
        })
    }

    /// Sets one dotted key of `document`, and makes the sections that lead to it.
    pub fn put(&self, document: &mut Value, key: &str, value: &Value) -> Result<(), GridError> {
        let mut place = document;
        for name in key.split('.') {
            if place.is_null() {
                *place = Value::Object(Map::new());
            }
            let section = place.as_object_mut().ok_or_else(|| self.refused("there is no such setting"))?;
            place = section.entry(name).or_insert(Value::Null);
        }
        *place = value.clone();
        Ok(())
    }

    pub fn refused(&self, cause: impl Into<String>) -> GridError {
        GridError::Refused { variant: self.clone(), cause: cause.into() }
    }

    /// One value, as `--vary` takes it.
    pub fn spelling(value: &Value) -> String {
        match value {
            Value::Null => OFF.into(),
            Value::String(word) => word.clone(),
            Value::Array(items) => format!("[{}]", Vec::from_iter(items.iter().map(Variant::spelling)).join(",")),
            other => other.to_string(),
        }
    }
}

/// As `KEY=VALUE KEY=VALUE`.
impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs = self.0.iter().map(|(key, value)| format!("{key}={}", Variant::spelling(value)));
        f.write_str(&Vec::from_iter(pairs).join(" "))
    }
}

/// Commas inside brackets or quotes belong to their value.
fn split_at_commas(text: &str) -> Result<Vec<&str>, GridError> {
    let mut parts = Vec::new();
    let mut start = 0;
    let mut is_in_list = false;
    let mut is_quoted = false;
    for (at, character) in text.char_indices() {
        match character {
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '[' if !is_in_list => is_in_list = true,
            ']' if is_in_list => is_in_list = false,
            '[' | ']' => return Err(GridError::BrokenValue),
            ',' if !is_in_list => {
                parts.push(&text[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(&text[start..]);
    if is_in_list || is_quoted { Err(GridError::BrokenValue) } else { Ok(parts) }
}

fn parse_value(text: &str) -> Result<Value, GridError> {
    let text = text.trim();
    if text.is_empty() || text.contains(char::is_control) {
        return Err(GridError::BrokenValue);
    }
    if text == OFF {
        return Ok(Value::Null);
    }
    match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(items) if items.trim().is_empty() => Ok(Value::Array(Vec::new())),
        Some(items) => split_at_commas(items)?.into_iter().map(parse_value).collect(),
        None => Ok(serde_json::from_str(text).unwrap_or_else(|_| text.into())),
    }
}

/// The same for `1` and `1.0`.
fn plain_spelling(value: &Value) -> String {
    value.as_f64().map_or_else(|| Variant::spelling(value), |number| number.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn grid(axes: &[&str]) -> Result<Grid, GridError> {
        Grid::new(axes.iter().map(|axis| axis.parse()).collect::<Result<_, _>>()?)
    }

    #[test]
    fn reads_numbers_words_lists_and_off() {
        let axis: Axis = r#"a.b= 0.10,2,off,true,4h,[london, "x,y"],[],09:30-11:00 Asia/Tokyo"#.parse().unwrap();
        let expected = json!([0.1, 2, null, true, "4h", ["london", "x,y"], [], "09:30-11:00 Asia/Tokyo"]);
        assert_eq!(Value::Array(axis.values), expected);
    }

    #[test]
    fn numbers_every_combination_once_with_the_last_key_fastest() {
        let grid = grid(&["a=1,2", "b=x,y,z"]).unwrap();
        let all = Vec::from_iter((0..grid.count()).map(|number| grid.variant(number).to_string()));
        assert_eq!(all, ["a=1 b=x", "a=1 b=y", "a=1 b=z", "a=2 b=x", "a=2 b=y", "a=2 b=z"]);
    }

    #[test]
    fn refuses_what_is_not_a_grid() {
        for text in ["a", "=1", "a..b=1", "a=", "a=1,,2", "a=[1", "a=1]", "a=[[1]]", "a=\"x", "a=1,1.0"] {
            assert!(text.parse::<Axis>().is_err(), "{text}");
        }
        assert_eq!(grid(&["a=1", "a=2"]), Err(GridError::RepeatedKey("a".into())));
    }

    #[test]
    fn takes_a_hundred_thousand_variants_and_no_more() {
        let tens = |count: usize| Vec::from_iter((0..count).map(|key| format!("k{key}=0,1,2,3,4,5,6,7,8,9")));
        let of = |axes: Vec<String>| grid(&Vec::from_iter(axes.iter().map(String::as_str)));
        assert_eq!(of(tens(5)).unwrap().count(), MAX_VARIANTS);
        assert_eq!(of(tens(6)), Err(GridError::TooManyVariants("1000000".into())));
        assert!(of(tens(40)).is_err());
    }

    #[test]
    fn puts_values_in_a_document_and_leaves_the_rest() {
        let variant = grid(&["a.b=1", "c.d.e=x"]).unwrap().variant(0);
        let read: Value = variant.read(json!({"a": {"b": 0, "z": 9}})).unwrap();
        assert_eq!(read, json!({"a": {"b": 1, "z": 9}, "c": {"d": {"e": "x"}}}));
        assert!(variant.read::<Value>(json!({"a": 3})).is_err());
    }
}
