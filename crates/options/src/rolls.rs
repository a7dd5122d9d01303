//! Where a position could be rolled to.

use std::cmp::Reverse;

use lastword_gate::{
    options::{
        Closing, Commitments, Condor, Held, NetCredit, PerShare, Right, RollTerms, Spread, Usd, market_price,
        new_york_date,
    },
    proposal::Refusal,
};

use crate::{
    Assumptions, Chain, Expiry, Listed,
    search::{Filters, Query, RankBy, search_beside},
};

/// The middle of the default search's range of deltas.
const TARGET_DELTA: f64 = 0.175;
/// A side is rolled within its expiry, or to the first one at least this many days later.
const DAYS_OUT: [i32; 3] = [0, 7, 28];
pub const MAX_DAYS_OUT: i32 = 45;
const FULL_ROLLS: usize = 3;

/// Closing one side of a whole condor, or both, at the natural price.
pub fn closing_price(chain: &Chain, held: &Held, side: Option<Right>) -> Result<NetCredit, Refusal> {
    Closing::of_sides(held, side, chain).natural_price(chain)
}

/// A roll at natural prices. If a new leg is not quoted the credit is zero, and the gate says why.
pub fn at_market(chain: &Chain, held: &Held, to: Condor, side: Option<Right>) -> Result<RollTerms, Refusal> {
    let open_credit =
        market_price(&to.opening_legs(side), chain).map(|(natural, _)| natural.up_to_cent()).unwrap_or_default();
    Ok(RollTerms { held: held.clone(), close_credit: closing_price(chain, held, side)?, to, side, open_credit })
}

/// Rolls of one side, or of both if `side` is `None`, with the most net credit first. No wing gets wider, and no
/// maximum loss passes `room`, and no leg conflicts with the account's `others`.
pub fn candidates(
    chain: &Chain,
    held: &Held,
    side: Option<Right>,
    room: Usd,
    others: &Commitments,
) -> Result<Vec<RollTerms>, Refusal> {
    // What one new condor may lose, once the old legs are paid for.
    let room_each = (room + held.cash + closing_price(chain, held, side)?.for_contracts(held.qty)).share(1, held.qty);
    let targets = match side {
        Some(right) => spread_rolls(chain, &held.condor, right, others),
        None => full_rolls(chain, &held.condor, room_each, others),
    };
    let mut rolls = targets.into_iter().map(|to| at_market(chain, held, to, side)).collect::<Result<Vec<_>, _>>()?;
    rolls.retain(|roll| roll.result().max_loss() <= room);
    rolls.sort_by_key(|roll| Reverse(roll.net_credit()));
    Ok(rolls)
}

fn spread_rolls(chain: &Chain, condor: &Condor, right: Right, others: &Commitments) -> Vec<Condor> {
    let days_out = |expiry: &Expiry| (expiry.date - condor.side(right).expiry).get_days();
    let first_after = |days| {
        chain
            .expiries()
            .iter()
            .find(|expiry| expiry.root == condor.root && (days..=MAX_DAYS_OUT).contains(&days_out(expiry)))
    };
    let mut rolls: Vec<_> = DAYS_OUT
        .into_iter()
        .filter_map(|days| nearest_target_delta(chain, first_after(days)?, condor, right, others))
        .collect();
    rolls.dedup();
    rolls
}

/// Shares no contract with the old spread, because one order cannot both close and open a contract.
fn nearest_target_delta(
    chain: &Chain,
    expiry: &Expiry,
    condor: &Condor,
    right: Right,
    others: &Commitments,
) -> Option<Condor> {
    let old = condor.side(right);
    let listed = expiry.side(right);
    let is_new = |leg: &&Listed| {
        leg.quote.is_usable() && (expiry.date != old.expiry || ![old.short, old.long].contains(&leg.strike))
    };
    let may_sell = |leg: &&Listed| {
        right.beyond(leg.strike, chain.spot) > PerShare::ZERO && others.may_sell(&expiry.contract(right, leg.strike))
    };
    let may_buy = |leg: &&Listed| others.may_buy(&expiry.contract(right, leg.strike));
    let shorts = listed.iter().filter(is_new).filter(may_sell);
    let longs: Vec<_> = listed.iter().filter(is_new).filter(may_buy).collect();
    let rolls = shorts.filter_map(|short| {
        let width = |long: &&Listed| right.beyond(long.strike, short.strike);
        let long = longs.iter().copied().filter(|long| width(long) <= condor.width(right)).max_by_key(width)?;
        let rolled = condor.with_side(right, Spread { expiry: expiry.date, short: short.strike, long: long.strike });
        let miss = (expiry.greeks(right, short)?.delta.abs() - TARGET_DELTA).abs();
        (rolled.is_in_order() && short.quote.bid > long.quote.ask).then_some((miss, rolled))
    });
    rolls.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, rolled)| rolled)
}

fn full_rolls(chain: &Chain, condor: &Condor, max_loss: Usd, others: &Commitments) -> Vec<Condor> {
    let last = condor.put.expiry.max(condor.call.expiry);
    let dte = (last - new_york_date(chain.as_of)).get_days().max(0);
    let [min_dte, max_dte] = [dte + 1, dte + MAX_DAYS_OUT].map(|days| u16::try_from(days).ok());
    let max_width = Right::BOTH.map(|right| condor.width(right)).into_iter().max();
    let filters =
        Filters { min_dte, max_dte, max_width, min_credit: None, max_loss: Some(max_loss), ..Filters::standard() };
    let query = Query { filters, rank_by: RankBy::ReturnOnRisk, assumptions: Assumptions::default() };
    search_beside(chain, &query, FULL_ROLLS, others)
}
