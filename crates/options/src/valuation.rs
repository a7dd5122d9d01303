//! What a held condor is worth.

use jiff::Timestamp;
use lastword_gate::options::{Held, NetCredit, PerShare, Usd, market_price};
use serde::Serialize;

use crate::{Chain, Position, candidate::net_greeks, monitor::Alert, pricing::Greeks};

/// At mid. Whatever a missing quote makes unknown is `None`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Valuation {
    pub dte: i32,
    pub cost_to_close: Option<NetCredit>,
    /// Since entry, through every roll, after fees.
    pub pnl: Option<Usd>,
    pub greeks: Option<Greeks>,
    /// The position's own notes, and then `findings`.
    pub needs_attention: Vec<String>,
    pub spot: Option<PerShare>,
    pub quoted_at: Option<Timestamp>,
    /// Since entry, before fees.
    #[serde(skip)]
    pub gain: Option<Usd>,
    #[serde(skip)]
    pub alerts: Vec<Alert>,
    /// What this look at the market found: why the value is unknown, and the alerts.
    #[serde(skip)]
    pub findings: Vec<String>,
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
        let findings: Vec<_> = unquoted.into_iter().chain(no_spot).chain(alerts.iter().map(Alert::to_string)).collect();
        Valuation {
            cost_to_close,
            pnl: gain.map(|gain| gain - self.fees),
            greeks: net_greeks(chain, condor, *qty).filter(|_| self.held.is_whole()),
            needs_attention: [self.notes(), findings.clone()].concat(),
            spot,
            quoted_at: Some(chain.as_of),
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
            spot: None,
            quoted_at: None,
            gain: None,
            alerts,
            findings,
        }
    }
}

fn unknown_because(why: &str) -> String {
    format!("Its value is unknown: {why}.")
}
