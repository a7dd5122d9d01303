//! Limits that are valid, and probably not what was meant.

use lastword_gate::units::Percent;
use lastword_store::AccountSettings;
use rust_decimal::{Decimal, dec};

/// Ten losses in a row at this risk cost two fifths of an account.
const HIGH_RISK_PERCENT: Decimal = dec!(5);
const HIGH_LOSS_PERCENT: Decimal = dec!(25);
const HIGH_TOTAL_PERCENT: Decimal = dec!(50);

/// Something that the owner should know about one limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caution {
    pub key: &'static str,
    pub text: String,
}

pub fn cautions(settings: &AccountSettings) -> Vec<Caution> {
    let risk = settings.limits.risk_percent;
    let daily = settings.limits.max_daily_loss_percent;
    let one_way = settings.limits.max_same_direction_exposure;
    let exposure = settings.limits.max_total_exposure;
    let per_trade = settings.risk_profile.max_loss_per_trade_percent;
    let per_ticker = settings.risk_profile.max_loss_per_ticker_percent;
    let total = settings.risk_profile.max_loss_total_percent;
    let never_binds = |name: &str, share: Percent, tighter: &str, room: Percent| {
        format!("{name}, {share}%, is above {tighter}, {room}%, so that one applies instead.")
    };

    let mut cautions = Vec::new();
    let mut caution = |key, text: String| cautions.push(Caution { key, text });
    if risk.get().is_zero() {
        caution("risk_percent", "With no risk for each trade, every entry is denied.".into());
    } else if risk.get() >= HIGH_RISK_PERCENT {
        caution("risk_percent", format!("One stop-out would cost {risk}% of the account."));
    } else if risk > daily {
        caution("risk_percent", format!("One stop-out, {risk}%, would pass the day's loss limit of {daily}%."));
    }
    if daily.get() >= HIGH_LOSS_PERCENT {
        caution(
            "max_daily_loss_percent",
            format!("Entries would go on until {daily}% of the account is lost in a day."),
        );
    }
    if one_way > exposure {
        let text =
            format!("The exposure one way, {one_way}×, is above the total, {exposure}×, so that one applies instead.");
        caution("max_same_direction_exposure", text);
    }
    if per_trade > total {
        caution("max_loss_per_trade_percent", never_binds("The limit for one trade", per_trade, "the total", total));
    } else if per_trade > per_ticker {
        let text = never_binds("The limit for one trade", per_trade, "that for one ticker", per_ticker);
        caution("max_loss_per_trade_percent", text);
    }
    if per_ticker > total {
        caution("max_loss_per_ticker_percent", never_binds("The limit for one ticker", per_ticker, "the total", total));
    }
    if total.get() > HIGH_TOTAL_PERCENT {
        caution("max_loss_total_percent", format!("One bad expiry could cost {total}% of the account."));
    }
    cautions
}
