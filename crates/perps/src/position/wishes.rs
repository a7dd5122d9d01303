//! What the owner, an agent or a rule wants for an order.

use lastword_gate::{
    ids::TargetId,
    manage::{Adjustment, Advice},
    order::{CancelReason, EntryOrder, ExitReason},
    units::{Price, Qty},
};
use serde::{Deserialize, Serialize};

use super::{Life, Position};
use crate::{DueExits, PositionRule};

/// Far more than one plan has targets.
const MOST_PENDING_ADVICE: usize = 16;

/// Each wish names the state to reach, and not an action. So it can be pursued any number of times, by any process,
/// and is never carried out twice.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Wishes {
    /// Whatever is unfilled is to be cancelled, for this reason.
    pub cancel_entry: Option<CancelReason>,
    /// The stop is to be at least this tight.
    pub stop_loss: Option<Price>,
    /// The exit rule that asked for that stop, if one did.
    pub stop_rule: Option<PositionRule>,
    /// No more than this is to be held. Zero closes the position.
    pub hold_at_most: Option<Qty>,
    /// What the trade's exit is to be called, if our close ends it.
    pub exit_reason: Option<ExitReason>,
    pub take_profit: Option<TargetWish>,
    /// What the exit rules made of the latest close, until it is checked against this account's own venue.
    pub due_exits: Option<DueExits>,
    /// `take_partial_at_r` has had its one turn.
    pub has_had_partial: bool,
    /// The Sentinel's advice that has yet to be checked against this account's own venue, oldest first.
    pub advice: Vec<PendingAdvice>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PendingAdvice {
    pub target: TargetId,
    pub advice: Advice,
}

/// Where the target is to be. It is met once, so that the owner can still move the target by hand afterwards.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct TargetWish {
    pub price: Price,
    /// Counts the order's wishes for a target, from 1.
    pub number: u32,
}

/// Why an order is ended, in the words for an entry and in those for a position.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CloseReason {
    pub cancel: CancelReason,
    pub exit: ExitReason,
}

impl CloseReason {
    pub const REQUESTED: CloseReason = CloseReason { cancel: CancelReason::Requested, exit: ExitReason::Requested };
    pub const FLATTEN: CloseReason = CloseReason { cancel: CancelReason::Halted, exit: ExitReason::Requested };
}

impl Wishes {
    /// Adds an adjustment, which never raises the worst case. False if `life` has nothing for it to act on.
    pub fn add(&mut self, adjustment: Adjustment, order: &EntryOrder, life: &Life) -> bool {
        match (adjustment, life.position()) {
            (Adjustment::Close, _) if life.is_live() => self.close(CloseReason::REQUESTED),
            (Adjustment::CancelEntry, _) if life.open_entry().is_some() => self.cancel(CancelReason::Requested),
            (Adjustment::Retarget { take_profit }, Some(_)) => {
                let number = self.take_profit.map_or(1, |earlier| earlier.number.saturating_add(1));
                self.take_profit = Some(TargetWish { price: take_profit, number });
            }
            (Adjustment::Tighten { stop_loss }, Some(_)) => {
                if order.bracket.side.is_ahead(stop_loss, self.applied_to(order, life).bracket.stop_loss) {
                    self.stop_loss = Some(stop_loss);
                    self.stop_rule = None;
                }
            }
            (Adjustment::Reduce { qty }, Some(position)) => {
                let left = position.held.less(qty);
                self.hold_at_most = Some(self.hold_at_most.map_or(left, |earlier| earlier.min(left)));
            }
            _ => return false,
        }
        true
    }

    /// Withdraws the entry, and closes whatever has filled or fills before the cancel. The first reason stands.
    pub fn close(&mut self, reason: CloseReason) {
        self.hold_at_most = Some(Qty::ZERO);
        self.exit_reason.get_or_insert(reason.exit);
        self.cancel(reason.cancel);
    }

    /// The first reason stands.
    pub fn cancel(&mut self, reason: CancelReason) {
        self.cancel_entry.get_or_insert(reason);
    }

    pub fn wants_close(&self) -> bool {
        self.hold_at_most == Some(Qty::ZERO)
    }

    /// The wish for a target that the venue has yet to show.
    pub fn unmet_target(&self, position: &Position) -> Option<TargetWish> {
        self.take_profit.filter(|wish| position.target_wish_met != Some(wish.number))
    }

    /// Queues advice. If the queue is full, the oldest makes way.
    pub fn advise(&mut self, advice: PendingAdvice) {
        self.advice.push(advice);
        self.advice.drain(..self.advice.len().saturating_sub(MOST_PENDING_ADVICE));
    }

    /// The order with the quantity that is held, and the stop and target that it should have now.
    pub fn applied_to(&self, order: &EntryOrder, life: &Life) -> EntryOrder {
        let mut order = order.clone();
        let bracket = &mut order.bracket;
        match life {
            Life::Open(position) => {
                let tighter = self.stop_loss.filter(|wished| bracket.side.is_ahead(*wished, position.stop_loss));
                bracket.stop_loss = tighter.unwrap_or(position.stop_loss);
                bracket.take_profit = position.take_profit;
                order.qty = position.held;
            }
            Life::Flat(flat) => {
                bracket.stop_loss = flat.last_stop.unwrap_or(bracket.stop_loss);
                order.qty = flat.entry.qty;
            }
            Life::Closed { entry, last_stop, .. } => {
                bracket.stop_loss = last_stop.unwrap_or(bracket.stop_loss);
                order.qty = entry.qty;
            }
            Life::Sending(_) | Life::Working(_) | Life::Cancelled | Life::Rejected => {}
        }
        order
    }
}
