//! The rules for opening, rolling and closing a condor. They run when a trade is proposed, and again when it is confirmed.

use jiff::Timestamp;

use super::{
    Action, Closing, Commitments, Condor, Contract, Headroom, Held, NetCredit, OptionLeg, OrderPurpose, PerShare,
    Right, SPREADS_LEVEL, Terms, Ticks, Usd,
    closing::unquoted,
    opening::{Market, Opening, RollOrder, rolling},
    walk::{walk, walk_to_named},
};
use crate::{
    freshness::staleness,
    ids::Symbol,
    proposal::{Refusal, RefusalCode::*},
};

const MAX_QUOTE_AGE_SECONDS: u32 = 300;
const TO_OPEN_WITHIN_LIMITS: &str = "Use a smaller qty or narrower wings, or close a position first.";
pub const TO_ROLL_WITHIN_LIMITS: &str = "On two expiries each side can lose in turn. Use a full_roll, or first close the \
    other side or some contracts, with propose_exit.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BidAsk {
    pub bid: PerShare,
    pub ask: PerShare,
}

impl BidAsk {
    /// A contract that is listed but not quoted.
    pub const NONE: BidAsk = BidAsk { bid: PerShare::ZERO, ask: PerShare::ZERO };

    pub fn is_usable(&self) -> bool {
        self.ask > PerShare::ZERO && (PerShare::ZERO..=self.ask).contains(&self.bid)
    }
}

pub trait Quotes {
    fn ticker(&self) -> &Symbol;
    fn spot(&self) -> PerShare;
    fn ticks(&self) -> Ticks;
    /// `None` if the contract is not listed.
    fn quote(&self, contract: &Contract) -> Option<BidAsk>;
}

pub struct Facts<'a> {
    pub quotes: &'a dyn Quotes,
    /// Leaves out the position that is being rolled.
    pub headroom: Headroom,
    /// Leaves out the legs of the position that is being rolled.
    pub commitments: &'a Commitments,
    pub options_level: u8,
    pub halt: Option<&'a str>,
    pub market_is_open: bool,
    /// `None` for quotes that never go stale: a saved or simulated chain.
    pub quoted_at: Option<Timestamp>,
    /// Why nothing new may be opened in this ticker.
    pub obstacle: Option<&'a str>,
    pub now: Timestamp,
}

/// Terms that passed every rule. Only [`approve`] makes one.
#[derive(Debug, PartialEq, Eq)]
pub struct ApprovedSpread {
    pub(super) ticker: Symbol,
    pub(super) purpose: OrderPurpose,
    pub(super) legs: Vec<OptionLeg>,
    pub(super) qty: u32,
    pub(super) prices: Vec<NetCredit>,
    pub(super) max_loss: Usd,
    pub(super) rests: bool,
}

impl ApprovedSpread {
    pub fn legs(&self) -> &[OptionLeg] {
        &self.legs
    }

    pub fn qty(&self) -> u32 {
        self.qty
    }
}

pub fn approve(terms: &Terms, facts: &Facts) -> Result<ApprovedSpread, Refusal> {
    require_open(facts.market_is_open)?;
    if let Some(quoted_at) = facts.quoted_at {
        require_fresh(quoted_at, facts.now)?;
    }
    if matches!(terms, Terms::Entry { .. }) && facts.obstacle.is_some() {
        require_may_open(facts.halt, facts.options_level, facts.obstacle)?;
    }
    let market = Market { quotes: facts.quotes, commitments: facts.commitments, now: facts.now };
    let result = terms.result();
    let mut qty = result.qty;
    let (purpose, legs, limit) = match terms {
        Terms::Entry { condor, credit, .. } => {
            (OrderPurpose::Entry(condor.clone()), condor.check_entry(*credit, market)?, *credit)
        }
        Terms::Exit { held, credit, part, .. } => {
            let closing = Closing::of_part(held, *part, facts.quotes)?;
            closing.check_price(*credit, facts.quotes)?;
            qty = closing.qty;
            (OrderPurpose::Exit, closing.legs, *credit)
        }
        Terms::Roll(roll) => {
            let RollOrder { purpose, legs, limit } = rolling(roll, market)?;
            (purpose, legs, limit)
        }
        Terms::Reopen { held, condor, credit } => {
            let opening = Opening { condor, side: None, credit: *credit, replaces: Some(&held.condor) };
            (OrderPurpose::RollOpen(condor.clone()), opening.check(market)?.0, *credit)
        }
    };
    // No limit and no halt stands in the way of an exit.
    if purpose != OrderPurpose::Exit {
        may_take_on(result.max_loss(), terms.held().map_or(Usd::ZERO, Held::max_loss), facts)?;
    }
    let price @ (_, mid) = market_price(&legs, facts.quotes).map_err(unquoted)?;
    let ticks = facts.quotes.ticks();
    let rests = matches!(terms, Terms::Exit { rests: true, .. });
    let prices = if rests { walk_to_named(price, limit, &legs, ticks) } else { walk(mid, limit, &legs, ticks) };
    let ticker = facts.quotes.ticker().clone();
    Ok(ApprovedSpread { ticker, purpose, legs, qty, prices, max_loss: result.max_loss(), rests })
}

pub fn require_open(market_is_open: bool) -> Result<(), Refusal> {
    if market_is_open {
        Ok(())
    } else {
        Err(MarketClosed.because("the options market is closed", "Try again when it is open."))
    }
}

pub fn require_fresh(quoted_at: Timestamp, now: Timestamp) -> Result<(), Refusal> {
    match staleness(quoted_at, now, MAX_QUOTE_AGE_SECONDS) {
        Some(fault) => {
            Err(MarketClosed.because(format!("the newest quote is {fault}"), "Try again when quotes are flowing."))
        }
        None => Ok(()),
    }
}

/// The natural price (sell at the bid, buy at the ask) and the mid. The error is a leg with no usable quote.
pub fn market_price(legs: &[OptionLeg], quotes: &dyn Quotes) -> Result<(NetCredit, NetCredit), Contract> {
    let mut natural = NetCredit::ZERO;
    let mut best = NetCredit::ZERO;
    for OptionLeg { symbol, action } in legs {
        let BidAsk { bid, ask } = quotes.quote(symbol).filter(BidAsk::is_usable).ok_or_else(|| symbol.clone())?;
        natural += if action.is_buy() { ask.paid() } else { bid.received() };
        best += if action.is_buy() { bid.paid() } else { ask.received() };
    }
    Ok((natural, NetCredit::from_units((natural + best).units() / 2)))
}

impl Condor {
    /// One side or both, with the given actions for the short leg and the long.
    fn legs(&self, side: Option<Right>, actions: [Action; 2]) -> Vec<OptionLeg> {
        self.verticals_on(side)
            .flat_map(|vertical| vertical.contracts().into_iter().zip(actions))
            .map(|(symbol, action)| OptionLeg { symbol, action })
            .collect()
    }

    pub fn opening_legs(&self, side: Option<Right>) -> Vec<OptionLeg> {
        self.legs(side, [Action::SellToOpen, Action::BuyToOpen])
    }

    pub fn all_closing_legs(&self, side: Option<Right>) -> Vec<OptionLeg> {
        self.legs(side, [Action::BuyToClose, Action::SellToClose])
    }

    /// The most that one side, or both, can be worth.
    pub fn worth_at_most(&self, side: Option<Right>) -> PerShare {
        side.and_then(|side| self.vertical(side)).map_or(self.worst_case(), |vertical| vertical.width())
    }
}

/// Refuses an account that may open nothing at all.
pub fn require_may_open(halt: Option<&str>, options_level: u8, obstacle: Option<&str>) -> Result<(), Refusal> {
    if let Some(obstacle) = obstacle {
        return Err(RiskLimit.because(obstacle, "Close that position first, or trade another ticker."));
    }
    if let Some(reason) = halt {
        return Err(
            Halted.because(format!("trading is halted: {reason}"), "Exits still work; only the owner can resume.")
        );
    }
    if options_level < SPREADS_LEVEL {
        let cause = format!("the account has options level {options_level}, and spreads need {SPREADS_LEVEL}");
        return Err(RiskLimit.because(cause, "The owner must ask the broker for that level."));
    }
    Ok(())
}

/// A roll that lowers the maximum loss is allowed even when the account is over its limits.
fn may_take_on(max_loss: Usd, replaced: Usd, facts: &Facts) -> Result<(), Refusal> {
    require_may_open(facts.halt, facts.options_level, None)?;
    let (room, limit) = facts.headroom.tightest();
    if max_loss > room.max(replaced) {
        let cause = format!("the maximum loss would be {max_loss} USD, and {limit} has room for {room}");
        let next_step = if replaced > Usd::ZERO { TO_ROLL_WITHIN_LIMITS } else { TO_OPEN_WITHIN_LIMITS };
        return Err(RiskLimit.because(cause, next_step));
    }
    Ok(())
}
