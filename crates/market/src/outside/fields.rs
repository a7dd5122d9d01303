//! A signal's fields as people send them, and how each is read.

use jiff::{Timestamp, civil::DateTime, tz::TimeZone};
use lastword_gate::{ids::SourceName, units::Price, wrapper::clipped};

use super::{Direction, SignalFault::Malformed, SignalRefusal, SignalRequest};

const FIELDS: &str = "symbol, side, entry, stop_loss, take_profit, id, source, time and note";
const SIZES: [&str; 7] = ["qty", "quantity", "size", "amount", "contracts", "stake_amount", "leverage"];
const MAX_SYMBOL_CHARS: usize = 60;
const MAX_ID_CHARS: usize = 200;
const MAX_NOTE_CHARS: usize = 500;
/// How much of a bad value an error repeats.
const QUOTED_CHARS: usize = 40;
/// A time in seconds reaches this in the year 5138, and one in milliseconds passed it in 1973.
const LEAST_MILLISECONDS: i64 = 100_000_000_000;

/// Every field as text. An empty one counts as absent.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RawSignal {
    pub symbol: Option<String>,
    pub side: Option<String>,
    pub entry: Option<String>,
    pub stop_loss: Option<String>,
    pub take_profit: Option<String>,
    pub id: Option<String>,
    pub source: Option<String>,
    pub time: Option<String>,
    pub note: Option<String>,
}

impl RawSignal {
    /// From names, in any case, and values. An unknown name is refused, because a misspelt `stop_loss` would otherwise
    /// trade with a stop that its sender never chose.
    pub fn from_fields(fields: impl IntoIterator<Item = (String, String)>) -> Result<RawSignal, SignalRefusal> {
        let mut raw = RawSignal::default();
        for (name, value) in fields {
            let name = name.trim().to_lowercase();
            let field = match name.as_str() {
                "symbol" => &mut raw.symbol,
                "side" => &mut raw.side,
                "entry" => &mut raw.entry,
                "stop_loss" => &mut raw.stop_loss,
                "take_profit" => &mut raw.take_profit,
                "id" => &mut raw.id,
                "source" => &mut raw.source,
                "time" => &mut raw.time,
                "note" => &mut raw.note,
                size if SIZES.contains(&size) => {
                    return Err(Malformed.because(format!("remove `{size}`: the account's limits size every order")));
                }
                other => {
                    let other = clipped(other, QUOTED_CHARS);
                    return Err(Malformed.because(format!("there is no field `{other}`; a signal has {FIELDS}")));
                }
            };
            if field.replace(value).is_some() {
                return Err(Malformed.because(format!("`{name}` is given twice")));
            }
        }
        Ok(raw)
    }

    /// Checks all that can be checked without the market. `usual_source` is for a signal that names none.
    pub fn parse(&self, usual_source: &SourceName) -> Result<SignalRequest, SignalRefusal> {
        let symbol = read("symbol", &self.symbol, |text| one_line(text, MAX_SYMBOL_CHARS))?;
        let side = read("side", &self.side, direction)?;
        let required = |name: &str| Malformed.because(format!("`{name}` is missing"));
        let side = side.ok_or_else(|| required("side"))?;
        // An exit has no use for prices, so a bad one must not keep its position open.
        let price_in = |name, field| if side == Direction::Flat { Ok(None) } else { read(name, field, price) };
        Ok(SignalRequest {
            symbol: symbol.ok_or_else(|| required("symbol"))?,
            side,
            entry: price_in("entry", &self.entry)?,
            stop_loss: price_in("stop_loss", &self.stop_loss)?,
            take_profit: price_in("take_profit", &self.take_profit)?,
            id: read("id", &self.id, |text| one_line(text, MAX_ID_CHARS))?,
            source: read("source", &self.source, source)?.unwrap_or_else(|| usual_source.clone()),
            time: read("time", &self.time, time)?,
            note: given(&self.note).map(|note| clipped(note, MAX_NOTE_CHARS)),
        })
    }
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

fn read<T>(
    name: &str,
    field: &Option<String>,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<Option<T>, SignalRefusal> {
    let Some(text) = given(field) else { return Ok(None) };
    let is_placeholder = text.contains("{{") || (text.starts_with('{') && text.ends_with('}'));
    let parsed = if is_placeholder { Err("a placeholder that was not filled in".into()) } else { parse(text) };
    parsed.map(Some).map_err(|why| Malformed.because(format!("`{name}` is {:?}, {why}", clipped(text, QUOTED_CHARS))))
}

fn direction(text: &str) -> Result<Direction, String> {
    match text.to_lowercase().as_str() {
        "long" => Ok(Direction::Long),
        "short" => Ok(Direction::Short),
        "flat" => Ok(Direction::Flat),
        "buy" | "sell" => {
            Err("which can mean an entry or an exit: a sell that is meant to close a long that was already \
                               stopped out would open a short. Send long, short or flat"
                .into())
        }
        _ => Err("and has to be long, short or flat".into()),
    }
}

fn price(text: &str) -> Result<Price, String> {
    text.parse().map_err(|_| "which is not a price above zero".into())
}

fn source(text: &str) -> Result<SourceName, String> {
    let name: SourceName = text.parse()?;
    if name == SourceName::of_agents() {
        return Err("which is the name of the trades that agents propose".into());
    }
    if name == SourceName::of_scanner() { Err("which is the name of the built-in setups".into()) } else { Ok(name) }
}

/// RFC 3339, a date and time in UTC, or seconds or milliseconds since 1970.
fn time(text: &str) -> Result<Timestamp, String> {
    let time = match text.parse::<i64>() {
        Ok(count) if count >= LEAST_MILLISECONDS => Timestamp::from_millisecond(count),
        Ok(count) => Timestamp::from_second(count),
        Err(_) => text.parse().or_else(|_| TimeZone::UTC.to_timestamp(text.parse::<DateTime>()?)),
    };
    time.map_err(|_| "which is not a time such as 2026-01-31T14:00:00Z".into())
}

fn one_line(text: &str, max_chars: usize) -> Result<String, String> {
    let fits = text.chars().count() <= max_chars && !text.contains(char::is_control);
    if fits { Ok(text.into()) } else { Err(format!("and has to be one line of at most {max_chars} characters")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(more: &[(&str, &str)]) -> Result<SignalRequest, SignalRefusal> {
        let mut fields = std::collections::BTreeMap::from([("symbol", "ETHUSDT"), ("side", "LONG")]);
        fields.extend(more.iter().copied());
        let fields = fields.into_iter().map(|(name, value)| (name.into(), value.into()));
        RawSignal::from_fields(fields)?.parse(&"test".parse().unwrap())
    }

    #[test]
    fn each_bad_field_is_named_with_its_cause() {
        for (name, value, cause) in [
            ("entry", "{{close}}", "placeholder"),
            ("id", "entry-{{timenow}}", "placeholder"),
            ("symbol", "{pair}", "placeholder"),
            ("stop_loss", "NaN", "not a price"),
            ("stop_loss", "null", "not a price"),
            ("take_profit", "-1", "not a price"),
            ("side", "Sell", "would open a short"),
            ("side", " ", "missing"),
            ("time", "yesterday", "not a time"),
            ("source", "Setups", "built-in"),
            ("stoploss", "1", "no field"),
            ("qty", "1", "limits size"),
        ] {
            let refusal = parsed(&[(name, value)]).unwrap_err();
            assert!(refusal.cause.contains(cause) && refusal.cause.contains(name), "{refusal}");
        }
    }

    #[test]
    fn a_time_is_read_however_it_is_spelt() {
        for time in
            ["2026-01-31T14:00:00Z", "2026-01-31 15:00:00+01:00", "2026-01-31 14:00", "1769868000", "1769868000000"]
        {
            assert_eq!(parsed(&[("time", time)]).unwrap().time, Timestamp::from_second(1_769_868_000).ok(), "{time}");
        }
    }

    #[test]
    fn a_bad_price_does_not_hold_up_an_exit() {
        assert_eq!(parsed(&[("side", "flat"), ("stop_loss", "NaN")]).unwrap().side, Direction::Flat);
    }
}
