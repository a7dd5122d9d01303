//! A condor that is held: what fills do to it, and what it is worth.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lastword_gate::{
    ids::{PositionId, ProposalId, Symbol},
    options::{
        Condor, Contract, Held, NetCredit, PerShare, Purpose, Right, SpreadOrder, Usd, market_price, new_york_date,
    },
};
use serde::{Deserialize, Serialize};

use crate::{Chain, candidate::net_greeks, monitor::Alert, pricing::Greeks};

lastword_gate::named_by_serde!(PositionStatus);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PositionStatus {
    Open,
    Rolling,
    Closing,
    /// The broker no longer holds one of its legs.
    Broken,
    Closed,
}

/// The stored step of a full roll: the old legs are closed, and these are still to be ordered.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reopening {
    pub proposal: ProposalId,
    pub condor: Condor,
    pub credit: NetCredit,
}

/// It keeps its id through rolls, so its credit accumulates along the chain.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub id: PositionId,
    pub ticker: Symbol,
    pub status: PositionStatus,
    pub held: Held,
    /// False once the legs are closed, and between the halves of a full roll.
    pub has_legs: bool,
    pub fees: Usd,
    pub rolls: u32,
    pub opened_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    pub broken_since: Option<Timestamp>,
    pub reopening: Option<Reopening>,
    /// The maximum loss that a roll in progress would leave.
    pub reserved: Usd,
    /// Long wings that had no bid when their shorts were closed.
    pub left_to_expire: Vec<Contract>,
    /// The sides that expired on paper, at a known price.
    pub settled: BTreeSet<Right>,
    /// Each is raised once, until a roll.
    pub raised: BTreeSet<Alert>,
    /// What went wrong with its last order.
    pub note: Option<String>,
}

/// At mid. Whatever a missing quote makes unknown is `None`.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Valuation {
    pub dte: i32,
    pub cost_to_close: Option<NetCredit>,
    /// Since entry, through every roll, after fees.
    pub pnl: Option<Usd>,
    pub greeks: Option<Greeks>,
    pub needs_attention: Vec<String>,
    pub spot: Option<PerShare>,
    /// Since entry, before fees.
    #[serde(skip)]
    pub gain: Option<Usd>,
    #[serde(skip)]
    pub alerts: Vec<Alert>,
}

impl Position {
    /// What an entry order that has ended leaves, if any of it filled.
    pub fn opened_by(order: &SpreadOrder, now: Timestamp) -> Option<Position> {
        let (Purpose::Entry(condor), qty @ 1..) = (&order.purpose, order.filled_qty()) else { return None };
        let mut position = Position {
            id: order.position.clone(),
            ticker: order.ticker.clone(),
            status: PositionStatus::Open,
            held: Held { condor: condor.clone(), qty, cash: Usd::ZERO, missing: Default::default() },
            has_legs: true,
            fees: Usd::ZERO,
            rolls: 0,
            opened_at: now,
            closed_at: None,
            broken_since: None,
            reopening: None,
            reserved: Usd::ZERO,
            left_to_expire: Vec::new(),
            settled: BTreeSet::new(),
            raised: BTreeSet::new(),
            note: order.note.clone(),
        };
        position.book(order);
        Some(position)
    }

    /// Marks it busy, so that no other exit or roll can start.
    pub fn begin(&mut self, order: &SpreadOrder) {
        self.status = if order.purpose == Purpose::Exit { PositionStatus::Closing } else { PositionStatus::Rolling };
        (self.reserved, self.reopening, self.note) = (order.max_loss, None, None);
    }

    /// Applies an exit or roll order that has ended. If only some of it filled, that part is returned as a position of
    /// its own.
    pub fn finish(&mut self, order: &SpreadOrder, now: Timestamp) -> Option<Position> {
        let filled = order.filled_qty();
        if filled >= self.held.qty {
            self.apply_fill(order, now);
            return None;
        }
        let part = (filled > 0).then(|| {
            let mut part = self.split_off(PositionId::opened_by(&order.id), filled);
            part.apply_fill(order, now);
            part
        });
        let why = order.note.clone().unwrap_or_default();
        if self.has_legs {
            (self.status, self.reserved, self.note) = (
                if self.held.missing.is_empty() { PositionStatus::Open } else { PositionStatus::Broken },
                Usd::ZERO,
                Some(format!("Its last order was {}: {why}.", order.status)),
            );
        } else {
            self.abandon_roll(&why, now);
        }
        part
    }

    /// A roll whose second half fails is closed, not rolled.
    pub fn abandon_roll(&mut self, why: &str, now: Timestamp) {
        self.close(now);
        self.note = Some(format!("The roll closed the old legs and did not open the new ones: {why}."));
    }

    /// What counts against the account's limits.
    pub fn at_risk(&self) -> Usd {
        if self.has_legs { self.held.max_loss().max(self.reserved) } else { self.reserved }
    }

    /// Premium less fees so far. Unknown if the broker closed a leg at a price that we never saw.
    pub fn result(&self) -> Option<Usd> {
        self.held.missing.keys().all(|leg| self.settled.contains(&leg.right)).then(|| self.held.cash - self.fees)
    }

    pub fn cumulative_credit(&self) -> NetCredit {
        self.held.cash.per_share(self.held.qty)
    }

    pub fn valuation(&self, chain: Option<&Chain>, now: Timestamp) -> Valuation {
        let Held { condor, qty, cash, missing } = &self.held;
        let whole = chain.filter(|_| self.has_legs && missing.is_empty());
        let cost_to_close =
            whole.and_then(|chain| market_price(&condor.all_closing_legs(None), chain).ok()).map(|(_, mid)| -mid);
        let (gain, spot) = (cost_to_close.map(|cost| *cash - cost.for_contracts(*qty)), chain.map(|chain| chain.spot));
        let alerts = self.alerts(gain, spot, now);
        let is_unquoted = self.has_legs && missing.is_empty() && gain.is_none();
        let unquoted = is_unquoted.then(|| "A leg has no quote, so its value is unknown.".to_owned());
        Valuation {
            dte: self.dte(now),
            cost_to_close,
            pnl: if self.has_legs { gain.map(|gain| gain - self.fees) } else { self.result() },
            greeks: whole.and_then(|chain| net_greeks(chain, condor, *qty)),
            needs_attention: self
                .note
                .iter()
                .cloned()
                .chain(unquoted)
                .chain(alerts.iter().map(Alert::to_string))
                .collect(),
            spot,
            gain,
            alerts,
        }
    }

    pub(crate) fn dte(&self, now: Timestamp) -> i32 {
        (self.held.condor.first_expiry() - new_york_date(now)).get_days()
    }

    fn apply_fill(&mut self, order: &SpreadOrder, now: Timestamp) {
        self.book(order);
        let old = self.held.condor.clone();
        match &order.purpose {
            Purpose::Exit => self.close(now),
            Purpose::RollClose { then_open, credit } => {
                self.has_legs = false;
                self.reopening =
                    Some(Reopening { proposal: order.proposal.clone(), condor: then_open.clone(), credit: *credit });
            }
            Purpose::Entry(condor) | Purpose::SpreadRoll(condor) | Purpose::RollOpen(condor) => {
                (self.status, self.has_legs, self.reserved) = (PositionStatus::Open, true, Usd::ZERO);
                (self.held.condor, self.rolls) = (condor.clone(), self.rolls + 1);
                self.raised.clear();
            }
        }
        if !matches!(order.purpose, Purpose::RollOpen(_)) {
            let kept = Right::BOTH.map(|right| self.held.condor.contracts(right)[1].clone());
            let is_left = |long: &Contract| {
                !(self.held.missing.contains_key(long) || (self.has_legs && kept.contains(long)))
                    && order.legs.iter().all(|leg| leg.symbol != *long || leg.action.opens())
            };
            let left: Vec<_> =
                Right::BOTH.map(|right| old.contracts(right)[1].clone()).into_iter().filter(is_left).collect();
            self.left_to_expire.extend(left);
        }
    }

    fn book(&mut self, order: &SpreadOrder) {
        for execution in order.executions() {
            self.held.cash += execution.net_credit.for_contracts(execution.qty);
            self.fees += execution.fees;
        }
    }

    pub(crate) fn close(&mut self, now: Timestamp) {
        (self.status, self.has_legs, self.closed_at) = (PositionStatus::Closed, false, Some(now));
        (self.reserved, self.reopening) = (Usd::ZERO, None);
    }

    fn split_off(&mut self, id: PositionId, qty: u32) -> Position {
        let [cash, fees, reserved] =
            [self.held.cash, self.fees, self.reserved].map(|whole| whole.share(qty, self.held.qty));
        let part = Position { id, held: Held { qty, cash, ..self.held.clone() }, fees, reserved, ..self.clone() };
        (self.held.qty, self.held.cash, self.fees) = (self.held.qty - qty, self.held.cash - cash, self.fees - fees);
        part
    }
}
