//! What the standing rules measure, what may be proposed, and how long an approval lasts.

use jiff::{SignedDuration, ToSpan};
use lastword_engine::options::{EntryRequest, RollChoice, RollRequest, StatedCandidate};
use lastword_gate::options::{
    Condor, NetCredit, PerShare, Right, RollIntent, Spread, SpreadStatus, Terms, Usd, market_price,
};
use lastword_options::{Position, PositionStatus::*};
use lastword_store::{CondorProposal, Payload, Proposal};
use lastword_venues::simulated;

use crate::condor_harness::*;

fn price(text: &str) -> NetCredit {
    text.parse().unwrap()
}

fn details(proposal: Proposal) -> CondorProposal {
    let Payload::Condor(details) = proposal.payload else { panic!("not a condor") };
    *details
}

fn put_roll(position: &Position, weeks: i64) -> RollRequest {
    let expiry = Some(position.held.condor.put.unwrap().expiry + weeks.weeks());
    RollRequest { expiry, ..roll(&position.id, RollIntent::SpreadRoll, Some(Right::Put)) }
}

/// A condor whose puts were rolled out for `debit` more than the market would have asked.
async fn rolled(condors: &Condors, debit: &str) -> (NetCredit, Position) {
    let opened = condors.open(1).await;
    let [short_put, _] = opened.held.condor.vertical(Right::Put).unwrap().contracts();
    let quote = condors.broker.chain.lock().unwrap().listed(&short_put).unwrap().quote;
    let moved = |price: PerShare| (price + debit.parse().unwrap()).to_string();
    condors.requote(&short_put, &moved(quote.bid), &moved(quote.ask));
    assert_eq!(condors.roll(put_roll(&opened, 1)).await.unwrap().status, SpreadStatus::Filled);
    (opened.cumulative_credit(), condors.position(&opened.id).await)
}

#[tokio::test]
async fn the_loss_rule_measures_the_whole_chain_against_the_opening_credit() {
    // The first roll leaves part of the credit, and the second none.
    for (debit, has_credit_left) in [("0.60", true), ("1.60", false)] {
        let condors = Condors::new().await;
        let (opening, position) = rolled(&condors, debit).await;
        assert_eq!(position.held.cash > Usd::ZERO, has_credit_left);
        condors.set("exit_at_loss_multiple", "2").await;
        let at_the_stop = position.cumulative_credit() + opening + opening;
        for (mid, status) in [(at_the_stop - NetCredit::ONE_CENT, Open), (at_the_stop, Closed)] {
            condors.price_at(&position.held.condor, mid, "0");
            condors.desk.monitor().await.unwrap();
            assert_eq!(condors.position(&position.id).await.status, status, "{debit} at {mid}");
        }
    }
}

#[tokio::test]
async fn the_profit_rule_measures_against_the_larger_of_the_opening_and_the_accumulated_credit() {
    for debit in ["0.30", "-0.30"] {
        let condors = Condors::new().await;
        let (opening, position) = rolled(&condors, debit).await;
        let accumulated = position.cumulative_credit();
        assert_eq!(accumulated > opening, debit.starts_with('-'));
        condors.set("exit_at_profit_percent", "50").await;
        let at_the_target = accumulated - NetCredit::from_units(opening.max(accumulated).units() / 2).up_to_cent();
        for (mid, status) in [(at_the_target + NetCredit::ONE_CENT, Open), (at_the_target, Closed)] {
            condors.price_at(&position.held.condor, mid, "0");
            condors.desk.monitor().await.unwrap();
            assert_eq!(condors.position(&position.id).await.status, status, "{debit} at {mid}");
        }
    }
}

#[tokio::test]
async fn a_proposal_says_if_a_rule_would_fire_at_once_or_never_can() {
    let condors = Condors::new().await;
    let best = condors.best().await;
    let summary = async || details(condors.desk.propose_entry(entry(&best, 1)).await.unwrap()).summary;
    assert!(!summary().await.contains("exit_"));
    condors.set("exit_at_dte", "45").await;
    condors.set("exit_at_loss_multiple", "9").await;
    let told = summary().await;
    assert!(told.contains("exit_at_dte would close it at once"), "{told}");
    assert!(told.contains("exit_at_loss_multiple can never"), "{told}");
}

#[tokio::test]
async fn the_profit_rule_never_pays_more_than_leaves_its_profit() {
    let condors = Condors::new().await;
    let position = condors.open(1).await;
    let credit = position.cumulative_credit();
    let most = credit - NetCredit::from_units(credit.units() / 2).up_to_cent();
    condors.set("exit_at_profit_percent", "50").await;
    condors.price_at(&position.held.condor, most - price("0.10"), "1");
    let before = condors.sent().len();
    for _ in 0..3 {
        condors.desk.monitor().await.unwrap();
        condors.wait(60).await;
    }
    assert_eq!(condors.sent()[before..].iter().map(|ticket| ticket.limit).min(), Some(-most));
    assert_ne!(condors.position(&position.id).await.status, Closed);

    // The profit is gone, and the loss rule is not held to its price.
    condors.set("exit_at_loss_multiple", "1").await;
    condors.price_at(&position.held.condor, credit + credit, "0.05");
    condors.wait(60).await;
    condors.desk.monitor().await.unwrap();
    assert_eq!(condors.position(&position.id).await.status, Closed);
}

#[tokio::test]
async fn a_rule_cannot_be_set_to_zero() {
    let condors = Condors::new().await;
    for rule in ["exit_at_loss_multiple", "exit_at_profit_percent"] {
        let refusal = condors.try_set(rule, "0").await.unwrap_err().to_string();
        assert!(refusal.contains(rule) && refusal.contains("off"), "{refusal}");
    }
    // One that is already stored still loads, and closes nothing.
    let zero = Some("0".parse().unwrap());
    let store_zero = |account: &mut lastword_store::Account| account.settings.exit_rules.exit_at_loss_multiple = zero;
    condors.store.change_account(&condors.account.id, store_zero).await.unwrap();
    condors.set("exit_at_dte", "1").await;
    let id = condors.open(1).await.id;
    condors.desk.monitor().await.unwrap();
    assert_eq!(condors.position(&id).await.status, Open);
}

/// An entry whose short put is the long put of `held`.
fn selling_the_wing(condors: &Condors, held: &Condor) -> EntryRequest {
    let old = held.put.unwrap();
    let put = Spread { short: old.long, long: old.long - (old.short - old.long), ..old };
    let legs = held.with_side(Right::Put, put).opening_legs(None);
    let (net_credit, _) = market_price(&legs, condors.broker.chain.lock().unwrap().as_ref()).unwrap();
    let candidate = StatedCandidate { id: None, root: None, put: Some(put), call: held.call, net_credit };
    EntryRequest { ticker: ticker(), candidate, qty: 1.try_into().unwrap(), saved_strategy_id: None }
}

#[tokio::test]
async fn a_contract_that_is_held_or_ordered_one_way_cannot_be_opened_the_other() {
    for behaviour in [Behaviour::Normal, Behaviour::NeverFills] {
        let condors = Condors::new().await;
        let conflicting = selling_the_wing(&condors, &condors.best().await.condor());
        let earlier = condors.desk.propose_entry(conflicting.clone()).await.unwrap().standing.id;
        condors.behave(behaviour);
        condors.confirm(&condors.propose(1).await).await.unwrap();
        assert_eq!(condors.confirm(&earlier).await.unwrap_err().code.to_string(), "CONFLICTING_LEG");
        assert_eq!(condors.desk.propose_entry(conflicting).await.unwrap_err().code.to_string(), "CONFLICTING_LEG");
    }
}

#[tokio::test]
async fn every_candidate_of_a_search_can_be_proposed_beside_what_is_held() {
    let condors = Condors::new().await;
    let held = condors.open(1).await.held.condor;
    let request = lastword_engine::options::SearchRequest { top: 200, ..request() };
    let found = condors.desk.find(&request, None).await.unwrap().results;
    assert_eq!(found.len(), 200);
    for (candidate, right) in found.iter().flat_map(|candidate| Right::BOTH.map(|right| (candidate, right))) {
        let [short, long] = candidate.condor().vertical(right).unwrap().contracts();
        let [held_short, held_long] = held.vertical(right).unwrap().contracts();
        assert!(short != held_long && long != held_short, "{}", candidate.condor());
    }
}

#[tokio::test]
async fn no_roll_candidate_conflicts_with_another_condor() {
    let condors = Condors::new().await;
    let id = condors.open(1).await.id;
    let choices = async || condors.desk.find_rolls(&id, None, None, Default::default()).await.unwrap().rolls;
    let full = choices().await.into_iter().find(|roll| roll.terms.side.is_none()).unwrap().terms;
    let other = condors.desk.propose_entry(selling_the_wing(&condors, &full.to)).await.unwrap();
    condors.confirm(&other.standing.id).await.unwrap();
    let choices = choices().await;
    assert!(choices.iter().any(|roll| roll.terms.side.is_none()));
    for RollChoice { id: candidate, terms, .. } in choices {
        assert_ne!(terms.to, full.to);
        let intent = if terms.side.is_some() { RollIntent::SpreadRoll } else { RollIntent::FullRoll };
        condors.desk.propose_roll(RollRequest { candidate: Some(candidate), ..roll(&id, intent, None) }).await.unwrap();
    }
}

#[tokio::test]
async fn a_roll_cannot_keep_its_wing_and_sell_a_lone_short() {
    let condors = Condors::new().await;
    let opened = condors.open(1).await;
    let put = opened.held.condor.put.unwrap();
    let short_strike = Some(put.short + "1".parse().unwrap());
    let request = RollRequest { short_strike, long_strike: Some(put.long), ..put_roll(&opened, 0) };
    assert_eq!(condors.roll(request).await.unwrap_err().code.to_string(), "CONFLICTING_LEG");
}

#[tokio::test]
async fn a_paper_condor_never_settles_at_another_days_price() {
    let condors = Condors::new().await;
    let position = condors.open(1).await;
    let condor = &position.held.condor;
    let later = condor.root.settles_at(condor.put.unwrap().expiry) + SignedDuration::from_hours(10 * 24);
    *condors.broker.chain.lock().unwrap() = simulated::chain(&ticker(), later).unwrap().into();
    condors.monitor_at(later).await;
    let settled = condors.position(&position.id).await;
    assert_eq!((settled.status, settled.result()), (Closed, None));
}

#[tokio::test]
async fn a_repriced_exit_closes_what_is_held_now() {
    let condors = Condors::new().await;
    let opened = condors.open(1).await;
    let old = condors.desk.propose_exit(&opened.id, Default::default()).await.unwrap().standing.id;
    condors.roll(put_roll(&opened, 1)).await.unwrap();
    let new = condors.desk.reprice(&old).await.unwrap();
    let id = new.standing.id.clone();
    let Terms::Exit { held, .. } = details(new).terms else { panic!("not an exit") };
    assert_eq!(held, condors.position(&opened.id).await.held);
    assert_eq!(condors.confirm(&id).await.unwrap().status, SpreadStatus::Filled);
}
