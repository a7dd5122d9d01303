//! An account's limits by name: what each means, reading a value as a person types it, and what is worth a second
//! thought.

mod catalogue;
mod cautions;

use lastword_gate::{number::parse_decimal, wrapper::clipped};
use lastword_store::{Account, AccountSettings, Connection};
use rust_decimal::prelude::ToPrimitive;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Map, Value};

pub use self::{
    catalogue::{Group, LIMITS, Limit, Takes, Unit},
    cautions::{Caution, cautions},
};
use crate::accounts;

const QUOTED_CHARS: usize = 60;

/// Why a value was not taken.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {cause}")]
pub struct LimitFault {
    pub key: String,
    pub cause: String,
}

/// Both desks' limits and the standing exit rules, by name.
pub fn limits_of(settings: &AccountSettings) -> Map<String, Value> {
    [fields(&settings.limits), fields(&settings.risk_profile), fields(&settings.exit_rules)]
        .into_iter()
        .flatten()
        .collect()
}

/// The limits that a new account of the same kind starts with.
pub fn defaults_for(account: &Account) -> Map<String, Value> {
    let link = match &account.settings.connection {
        Connection::Venue(link) => Some(link.clone()),
        _ => None,
    };
    limits_of(&accounts::new(account.id.clone(), link).settings)
}

/// Sets one limit from what was typed for it. If that is refused, `settings` stay as they were.
pub fn set_limit(settings: &mut AccountSettings, key: &str, typed: &str) -> Result<(), LimitFault> {
    let key = key.trim().to_lowercase().replace('-', "_");
    let Some(limit) = LIMITS.iter().find(|limit| limit.key == key) else {
        let known = Vec::from_iter(LIMITS.iter().map(|limit| limit.key)).join(", ");
        return Err(LimitFault {
            key: clipped(&key, QUOTED_CHARS),
            cause: format!("this is not a limit; there are {known}"),
        });
    };
    let changed = limit.read(typed).and_then(|value| with_limit(settings, &key, &value));
    *settings = changed.ok_or_else(|| LimitFault { cause: limit.fault_of(typed), key })?;
    Ok(())
}

impl Limit {
    /// The value as a settings file would hold it. Its range is not checked here.
    fn read(&self, typed: &str) -> Option<Value> {
        let typed = typed.trim().to_lowercase();
        match (self.takes, typed.as_str()) {
            (Takes::OnOrOff, "on" | "true") => Some(true.into()),
            (Takes::OnOrOff, "off" | "false") => Some(false.into()),
            (Takes::OnOrOff, _) => None,
            (_, "off" | "") => Some(Value::Null),
            (_, text) => {
                let bare = self.unit.spellings().iter().find_map(|unit| text.strip_suffix(unit)).unwrap_or(text);
                let number = parse_decimal(bare).ok()?;
                let whole = number.to_i64().filter(|_| number.is_integer());
                Some(whole.map_or_else(|| number.to_string().into(), Value::from))
            }
        }
    }

    fn fault_of(&self, typed: &str) -> String {
        let expected = match self.takes {
            Takes::OnOrOff => "on or off".to_owned(),
            Takes::Number(range) => range.to_owned(),
            Takes::NumberOrOff(range) => format!("{range}, or off"),
        };
        let hint = if typed.contains(',') { ". Write a decimal with a point, and no thousands mark" } else { "" };
        match typed.trim() {
            "" => format!("this needs {expected}"),
            typed => format!("`{}` is not {expected}{hint}", clipped(typed, QUOTED_CHARS)),
        }
    }
}

/// `None` if a settings file could not hold that value either.
fn with_limit(settings: &AccountSettings, key: &str, value: &Value) -> Option<AccountSettings> {
    let changed = AccountSettings {
        limits: with_field(&settings.limits, key, value)?,
        risk_profile: with_field(&settings.risk_profile, key, value)?,
        exit_rules: with_field(&settings.exit_rules, key, value)?,
        ..settings.clone()
    };
    let would_close_at_once = changed.exit_rules.set_to_zero().iter().any(|rule| rule.to_string() == key);
    (!would_close_at_once).then_some(changed)
}

/// A record with one field replaced, if it has such a field.
fn with_field<T: Serialize + DeserializeOwned>(record: &T, key: &str, value: &Value) -> Option<T> {
    let mut fields = fields(record);
    if let Some(field) = fields.get_mut(key) {
        field.clone_from(value);
    }
    serde_json::from_value(fields.into()).ok()
}

fn fields(record: &impl Serialize) -> Map<String, Value> {
    serde_json::to_value(record).ok().and_then(|value| value.as_object().cloned()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::json;

    use super::*;

    fn settings() -> AccountSettings {
        accounts::new("a".parse().unwrap(), None).settings
    }

    fn set(key: &str, typed: &str) -> Result<Value, String> {
        let mut settings = settings();
        set_limit(&mut settings, key, typed).map_err(|fault| fault.to_string())?;
        Ok(limits_of(&settings)[key].clone())
    }

    #[test]
    fn every_limit_is_described_and_says_truly_whether_it_can_be_off() {
        let stored = limits_of(&settings());
        assert_eq!(
            BTreeSet::from_iter(LIMITS.iter().map(|limit| limit.key)),
            stored.keys().map(String::as_str).collect()
        );
        for limit in LIMITS {
            assert_eq!(set(limit.key, "off").is_ok(), !matches!(limit.takes, Takes::Number(_)), "{}", limit.key);
        }
    }

    #[test]
    fn a_value_can_be_typed_with_its_own_unit() {
        for (key, typed, expected) in [
            ("leverage", "5.0", json!(5)),
            ("leverage", " 7X", json!(7)),
            ("exit_at_profit_percent", "50 %", json!("50")),
            ("break_even_at_r", "1.5R", json!("1.5")),
            ("max_hold_hours", "48 hours", json!(48)),
            ("max_hold_hours", "", Value::Null),
            ("exit_when_tested", "On", json!(true)),
        ] {
            assert_eq!(set(key, typed), Ok(expected), "{key}={typed}");
        }
    }

    #[test]
    fn a_refusal_says_what_is_expected() {
        for (key, typed, expected) in [
            ("leverage", "2.5", "leverage: `2.5` is not a whole number from 1 to 100"),
            ("leverage", "50%", "leverage: `50%` is not a whole number from 1 to 100"),
            ("leverage", "", "leverage: this needs a whole number from 1 to 100"),
            ("cooldown_minutes", "2h", "`2h` is not a whole number from 1 to 43200, or off"),
            ("risk_percent", "0,5", "Write a decimal with a point"),
            ("exit_at_profit_percent", "0", "`0` is not a number above 0"),
            ("exit_when_tested", "maybe", "`maybe` is not on or off"),
        ] {
            let fault = set(key, typed).unwrap_err();
            assert!(fault.contains(expected), "{fault}");
        }
    }
}
