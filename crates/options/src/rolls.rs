//! Where a position could be rolled to.

use std::cmp::Reverse;

use lastword_gate::{
    options::{
        Condor, Held, NetCredit, PerShare, Right, RollTerms, Spread, Usd, closing_legs, market_price, new_york_date,
    },
    proposal::{Refusal, RefusalCode},
};

use crate::{
    Assumptions, Chain, Expiry, Listed,
    search::{Filters, Query, RankBy, search},
};

/// The middle of the default search's range of deltas.
const TARGET_DELTA: f64 = 0.175;
/// A side is rolled within its expiry, or to the first one at least this many days later.
const DAYS_OUT: [i32; 3] = [0, 7, 28];
pub const MAX_DAYS_OUT: i32 = 45;
const FULL_ROLLS: usize = 3;

/// Closing one side or both at the natural price: at least a cent, and never more than the wing.
pub fn closing_price(chain: &Chain, held: &Held, side: Option<Right>) -> Result<NetCredit, Refusal> {
    let (natural, _) = market_price(&closing_legs(held, side, chain), chain).map_err(|contract| {
        RefusalCode::MarketClosed.because(format!("{contract} has no usable quote"), "Try again when it is quoted.")
    })?;
    let bounded = natural.up_to_cent().min(-NetCredit::ONE_CENT).max(held.condor.worth_at_most(side).paid());
    Ok(if held.missing.is_empty() { bounded } else { natural.up_to_cent() })
}

/// A roll at natural prices. If a new leg is not quoted the credit is zero, and the gate says why.
pub fn at_market(chain: &Chain, held: &Held, to: Condor, side: Option<Right>) -> Result<RollTerms, Refusal> {
    let open_credit =
        market_price(&to.opening_legs(side), chain).map(|(natural, _)| natural.up_to_cent()).unwrap_or_default();
    Ok(RollTerms { held: held.clone(), close_credit: closing_price(chain, held, side)?, to, side, open_credit })
}

/// Rolls of one side, or of both if `side` is `None`, with the most net credit first. No wing gets wider, and no
/// maximum loss passes `room`.
pub fn candidates(chain: &Chain, held: &Held, side: Option<Right>, room: Usd) -> Result<Vec<RollTerms>, Refusal> {
    // What one new condor may lose, once the old legs are paid for.
    let room_each = (room + held.cash + closing_price(chain, held, side)?.for_contracts(held.qty)).share(1, held.qty);
    let targets = side
        .map_or_else(|| full_rolls(chain, &held.condor, room_each), |right| spread_rolls(chain, &held.condor, right));
    let mut rolls = targets.into_iter().map(|to| at_market(chain, held, to, side)).collect::<Result<Vec<_>, _>>()?;
    rolls.retain(|roll| roll.result().max_loss() <= room);
    rolls.sort_by_key(|roll| Reverse(roll.net_credit()));
    Ok(rolls)
}

fn spread_rolls(chain: &Chain, condor: &Condor, right: Right) -> Vec<Condor> {
    let days_out = |expiry: &Expiry| (expiry.date - condor.side(right).expiry).get_days();
    let first_after = |days| {
        chain
            .expiries()
            .iter()
            .find(|expiry| expiry.root == condor.root && (days..=MAX_DAYS_OUT).contains(&days_out(expiry)))
    };
    let mut rolls: Vec<_> = DAYS_OUT
        .into_iter()
        .filter_map(|days| nearest_target_delta(chain, first_after(days)?, condor, right))
        .collect();
    rolls.dedup();
    rolls
}

/// Shares no contract with the old spread, because one order cannot both close and open a contract.
fn nearest_target_delta(chain: &Chain, expiry: &Expiry, condor: &Condor, right: Right) -> Option<Condor> {
    let (old, listed) = (condor.side(right), expiry.side(right));
    let is_new = |leg: &&Listed| {
        leg.quote.is_usable() && (expiry.date != old.expiry || ![old.short, old.long].contains(&leg.strike))
    };
    let shorts = listed.iter().filter(is_new).filter(|short| right.beyond(short.strike, chain.spot) > PerShare::ZERO);
    let rolls = shorts.filter_map(|short| {
        let width = |long: &&Listed| right.beyond(long.strike, short.strike);
        let long = listed.iter().filter(is_new).filter(|long| width(long) <= condor.width(right)).max_by_key(width)?;
        let rolled = condor.with_side(right, Spread { expiry: expiry.date, short: short.strike, long: long.strike });
        let miss = (expiry.greeks(right, short)?.delta.abs() - TARGET_DELTA).abs();
        (rolled.is_in_order() && short.quote.bid > long.quote.ask).then_some((miss, rolled))
    });
    rolls.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, rolled)| rolled)
}

fn full_rolls(chain: &Chain, condor: &Condor, max_loss: Usd) -> Vec<Condor> {
    let last = condor.put.expiry.max(condor.call.expiry);
    let dte = (last - new_york_date(chain.as_of)).get_days().max(0);
    let [min_dte, max_dte] = [dte + 1, dte + MAX_DAYS_OUT].map(|days| u16::try_from(days).ok());
    let max_width = Right::BOTH.map(|right| condor.width(right)).into_iter().max();
    let filters =
        Filters { min_dte, max_dte, max_width, min_credit: None, max_loss: Some(max_loss), ..Filters::standard() };
    search(chain, &Query { filters, rank_by: RankBy::ReturnOnRisk, assumptions: Assumptions::default() }, FULL_ROLLS)
}
