//! What a held condor is worth.

use jiff::Timestamp;
use lastword_gate::options::{Held, NetCredit, PerShare, Right, Usd, Vertical, market_price, new_york_date};
use serde::Serialize;

use crate::{Chain, Feed, Position, SpotSource, candidate::net_greeks, monitor::Alert, pricing::Greeks, six_places};

const TRADING_DAYS_A_YEAR: f64 = 252.0;
/// A strike is near within one day's expected move, and always within this share of the price.
const ALWAYS_NEAR: f64 = 0.01;

/// At mid. Whatever a missing quote makes unknown is `None`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Valuation {
    pub dte: i32,
    pub cost_to_close: Option<NetCredit>,
    /// Since entry, through every roll, after fees.
    pub pnl: Option<Usd>,
    /// What the profit rule measures: the gain before fees, as a share of the credit.
    pub credit_earned_percent: Option<f64>,
    pub greeks: Option<Greeks>,
    pub short_strikes: Vec<ShortStrike>,
    pub break_evens: Vec<PerShare>,
    /// The position's own notes, and then `findings`.
    pub needs_attention: Vec<String>,
    pub spot: Option<PerShare>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spot_source: Option<SpotSource>,
    pub quoted_at: Option<Timestamp>,
    /// The quotes are a file's, of a day that the account's clock has left. No rule goes by them.
    #[serde(skip)]
    pub is_of_an_earlier_day: bool,
    /// Since entry, before fees.
    #[serde(skip)]
    pub gain: Option<Usd>,
    #[serde(skip)]
    pub alerts: Vec<Alert>,
    /// What this look at the market found: why the value is unknown, and the alerts.
    #[serde(skip)]
    pub findings: Vec<String>,
}

/// Where the price stands to one short.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct ShortStrike {
    pub right: Right,
    pub strike: PerShare,
    pub delta: Option<f64>,
    /// From spot, and negative in the money.
    pub distance: Option<PerShare>,
    pub distance_percent: Option<f64>,
    /// Not tested yet, and an ordinary day could test it.
    pub is_near: bool,
}

impl Position {
    pub fn valuation(&self, chain: &Chain, now: Timestamp) -> Valuation {
        let Held { condor, qty, cash, .. } = &self.held;
        let unvalued = self.unvalued("a leg has no quote", now);
        if !self.has_legs {
            return unvalued;
        }
        let whole_price = market_price(&condor.all_closing_legs(None), chain).ok().filter(|_| self.held.is_whole());
        let cost_to_close = whole_price.map(|(_, mid)| -mid);
        let gain = cost_to_close.map(|cost| *cash - cost.for_contracts(*qty));
        let spot = chain.spot_is_current.then_some(chain.spot);
        let alerts = self.alerts(gain, spot, now);
        let is_unquoted = self.held.is_whole() && gain.is_none();
        let unquoted = is_unquoted.then(|| unknown_because("a leg has no quote"));
        let no_spot = spot.is_none().then(|| "The underlying has no current price to test its strikes by.".into());
        let quoted_on = new_york_date(chain.as_of);
        let is_of_an_earlier_day = chain.feed == Feed::File && quoted_on < new_york_date(now);
        let outdated = is_of_an_earlier_day
            .then(|| format!("Its quotes are of {quoted_on}, and no exit rule acts until a newer chain is saved."));
        let shorts = condor.verticals().filter(|vertical| self.held.holds(&vertical.short) > 0);
        let short_strikes: Vec<_> = shorts.map(|vertical| self.short_strike(&vertical, chain)).collect();
        let near = short_strikes.iter().filter(|short| short.is_near);

        let mut findings: Vec<_> = [unquoted, no_spot, outdated].into_iter().flatten().collect();
        findings.extend(alerts.iter().map(Alert::to_string));
        findings.extend(near.map(|short| format!("The price is near its {} {}.", short.strike, short.right)));
        let basis = Some(self.profit_basis()).filter(|basis| *basis > Usd::ZERO);
        Valuation {
            cost_to_close,
            pnl: gain.map(|gain| gain - self.fees),
            greeks: net_greeks(chain, condor, *qty).filter(|_| self.held.is_whole()),
            needs_attention: [self.notes(), findings.clone()].concat(),
            credit_earned_percent: gain.zip(basis).map(|(gain, basis)| percent(gain.to_f64(), basis.to_f64())),
            short_strikes,
            spot,
            spot_source: chain.spot_source,
            quoted_at: Some(chain.as_of),
            is_of_an_earlier_day,
            gain,
            alerts,
            findings,
            ..unvalued
        }
    }

    /// What can be said without quotes. `why` there are none is one of its notes.
    pub fn unvalued(&self, why: &str, now: Timestamp) -> Valuation {
        let alerts = self.alerts(None, None, now);
        let unknown = self.has_legs.then(|| unknown_because(why));
        let findings: Vec<_> = unknown.into_iter().chain(alerts.iter().map(Alert::to_string)).collect();
        Valuation {
            dte: self.dte(now),
            cost_to_close: None,
            pnl: self.result().filter(|_| !self.has_legs),
            greeks: None,
            needs_attention: [self.notes(), findings.clone()].concat(),
            credit_earned_percent: None,
            short_strikes: Vec::new(),
            break_evens: if self.has_legs && self.held.is_whole() { self.held.break_evens() } else { Vec::new() },
            spot: None,
            spot_source: None,
            quoted_at: None,
            is_of_an_earlier_day: false,
            gain: None,
            alerts,
            findings,
        }
    }

    fn short_strike(&self, vertical: &Vertical, chain: &Chain) -> ShortStrike {
        let Vertical { right, short, .. } = vertical;
        let spot = chain.spot_is_current.then_some(chain.spot);
        let distance = spot.map(|spot| right.beyond(short.strike, spot));
        let volatility = chain.expiry(&short.root, short.expiry).and_then(|expiry| expiry.at_the_money_volatility());
        let days_move = (volatility.unwrap_or(0.0) / TRADING_DAYS_A_YEAR.sqrt()).max(ALWAYS_NEAR) * chain.spot.to_f64();
        let room = spot.map(|spot| right.beyond(self.tested_at(vertical), spot));
        ShortStrike {
            right: *right,
            strike: short.strike,
            delta: chain.greeks(short).map(|greeks| six_places(greeks.delta)),
            distance,
            distance_percent: distance.map(|distance| percent(distance.to_f64(), chain.spot.to_f64())),
            is_near: room.is_some_and(|room| room > PerShare::ZERO && room.to_f64() <= days_move),
        }
    }
}

/// To two decimals.
fn percent(part: f64, whole: f64) -> f64 {
    (part / whole * 1e4).round() / 100.0 + 0.0
}

fn unknown_because(why: &str) -> String {
    format!("Its value is unknown: {why}.")
}
