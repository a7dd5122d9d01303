//! A condor that is held: what fills do to it, and what it is worth.

use jiff::Timestamp;
use lastword_gate::{
    ids::{PositionId, ProposalId, Symbol},
    options::{
        Action, Condor, Contract, Held, NetCredit, PerShare, Purpose, Right, SpreadOrder, Usd, market_price,
        new_york_date,
    },
};
use serde::{Deserialize, Serialize};

use crate::{Chain, candidate::net_greeks, pricing::Greeks};

lastword_gate::named_by_serde!(PositionStatus);

const MANAGE_AT_DTE: i32 = 21;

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
        self.held.missing.is_empty().then(|| self.held.cash - self.fees)
    }

    pub fn cumulative_credit(&self) -> NetCredit {
        self.held.cash.per_share(self.held.qty)
    }

    pub fn valuation(&self, chain: Option<&Chain>, now: Timestamp) -> Valuation {
        let Held { condor, qty, cash, missing } = &self.held;
        let dte = (condor.first_expiry() - new_york_date(now)).get_days();
        let mut needs_attention: Vec<_> = self.note.iter().cloned().collect();
        if !self.has_legs || !missing.is_empty() {
            return Valuation { dte, cost_to_close: None, pnl: self.result(), greeks: None, needs_attention };
        }
        let legs = condor.legs(None, [Action::BuyToClose, Action::SellToClose]);
        let cost_to_close = chain.and_then(|chain| market_price(&legs, chain).ok()).map(|(_, mid)| -mid);
        let gain = cost_to_close.map(|cost| *cash - cost.for_contracts(*qty));
        let has_credit = *cash > Usd::ZERO;
        let is_tested = |right: Right| {
            chain.is_some_and(|chain| right.beyond(condor.side(right).short, chain.spot) <= PerShare::ZERO)
        };
        let alerts = [
            (gain.is_none(), "A leg has no quote, so its value is unknown."),
            (
                has_credit && gain.is_some_and(|gain| gain.times(2) >= *cash),
                "It has earned half of its credit or more.",
            ),
            (has_credit && gain.is_some_and(|gain| -gain >= cash.times(2)), "It has lost twice its credit or more."),
            (dte <= MANAGE_AT_DTE, "It has 21 days or fewer to expiry."),
            (is_tested(Right::Put), "The price is at or through the short put."),
            (is_tested(Right::Call), "The price is at or through the short call."),
        ];
        needs_attention.extend(alerts.into_iter().filter(|(applies, _)| *applies).map(|(_, alert)| alert.to_owned()));
        let greeks = chain.and_then(|chain| net_greeks(chain, condor, *qty));
        Valuation { dte, cost_to_close, pnl: gain.map(|gain| gain - self.fees), greeks, needs_attention }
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
