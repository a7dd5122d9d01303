//! Proposals, orders, rolls and exits on the options desk.

use lastword_engine::options::{EntryRequest, RollRequest, StatedCandidate, StrategyEdit};
use lastword_gate::{
    options::{Action, NetCredit, PerShare, Right, RollIntent::*, Spread, SpreadStatus, Usd},
    proposal::{Approver, Autonomy, ProposalStatus, Refusal, RefusalCode, RefusalCode::*},
};
use lastword_options::PositionStatus;

use crate::condor_harness::*;

#[track_caller]
fn code<T>(result: Result<T, Refusal>) -> RefusalCode {
    result.err().map(|refusal| refusal.code).unwrap()
}

fn credit(text: &str) -> NetCredit {
    text.parse().unwrap()
}

#[tokio::test]
async fn an_entry_is_one_four_leg_order_that_walks_from_mid_to_its_price_and_no_further() {
    let desk = Condors::new().await;
    let (best, position) = (desk.best().await, desk.open(2).await);
    let prices: Vec<_> = desk.sent().iter().map(|ticket| ticket.limit).collect();
    assert_eq!((prices[0], *prices.last().unwrap()), (best.mid_credit.up_to_cent(), best.net_credit));
    assert!(
        prices.len() > 1
            && prices.is_sorted_by(|a, b| a > b)
            && desk.sent().iter().all(|ticket| ticket.legs.len() == 4)
    );
    assert_eq!((position.held.max_loss(), position.fees), (best.max_loss.times(2), Usd::estimated(5.20)));
}

#[tokio::test]
async fn nothing_in_a_candidate_is_trusted() {
    let desk = Condors::new().await;
    let best = desk.best().await;
    let tolerance = credit("0.05").max(NetCredit::from_units(best.mid_credit.units() / 10));
    let put = best.condor().put.unwrap();
    let unnamed = |candidate: &mut StatedCandidate, put| (candidate.id, candidate.put) = (None, Some(put));
    type Change<'a> = &'a dyn Fn(&mut StatedCandidate);
    let changes: [(Change, RefusalCode); 8] = [
        (&|c| c.net_credit = best.mid_credit + tolerance + credit("0.01"), PriceDrift),
        (&|c| c.net_credit = credit("500"), PriceDrift),
        (&|c| c.net_credit = -c.net_credit, PriceDrift),
        (&|c| c.put = Some(Spread { long: put.long - PerShare::estimated(1.0), ..put }), InvalidCandidate),
        (&|c| unnamed(c, Spread { long: put.long - PerShare::estimated(0.37), ..put }), InvalidCandidate),
        (&|c| unnamed(c, Spread { long: put.short, short: put.long, ..put }), InvalidCandidate),
        (&|c| unnamed(c, Spread { short: PerShare::estimated(501.0), ..put }), InvalidCandidate),
        (&|c| unnamed(c, Spread { expiry: "2025-03-28".parse().unwrap(), ..put }), InvalidCandidate),
    ];
    for (number, (change, expected)) in changes.into_iter().enumerate() {
        let mut request = entry(&best, 1);
        change(&mut request.candidate);
        assert_eq!(code(desk.desk.propose_entry(request).await), expected, "{number}");
    }
    assert_eq!(code(desk.desk.propose_entry(entry(&best, i64::from(best.max_qty) + 1)).await), RiskLimit);
    assert!(desk.desk.proposals(None, 50).await.unwrap().is_empty());
}

#[tokio::test]
async fn price_halt_and_market_hours_are_checked_again_at_confirm_and_a_refusal_consumes_nothing() {
    let desk = Condors::new().await;
    let (best, id, chain) = (desk.best().await, desk.propose(1).await, desk.broker.chain.lock().unwrap().clone());
    desk.requote(&best.condor().vertical(Right::Put).unwrap().contracts()[0], "0.01", "0.02");
    assert_eq!(code(desk.confirm(&id).await), PriceDrift);
    *desk.broker.chain.lock().unwrap() = chain;
    desk.behave(Behaviour::Closed);
    assert_eq!(code(desk.confirm(&id).await), MarketClosed);
    desk.behave(Behaviour::Normal);
    crate::harness::halt(&desk.store, &desk.account.id, Some("news")).await;
    assert_eq!(code(desk.confirm(&id).await), Halted);
    assert!(desk.sent().is_empty() && desk.desk.orders().await.unwrap().is_empty());
    crate::harness::halt(&desk.store, &desk.account.id, None).await;
    assert_eq!(desk.confirm(&id).await.unwrap().status, SpreadStatus::Filled);
}

#[tokio::test]
async fn a_proposal_expires_by_the_clock_whether_or_not_the_worker_has_run() {
    let desk = Condors::new().await;
    let (early, late) = (desk.propose(1).await, desk.propose(1).await);
    desk.pass_ms(59_999);
    let order = desk.confirm(&early).await.unwrap();
    desk.pass_ms(1);
    assert_eq!(
        (code(desk.confirm(&late).await), code(desk.desk.cancel(&late).await)),
        (ProposalExpired, ProposalExpired)
    );
    assert_eq!(desk.desk.proposals(Some(ProposalStatus::Expired), 50).await.unwrap()[0].standing.id, late);
    let repeat = desk.confirm(&early).await.unwrap_err();
    assert!(repeat.code == ProposalAlreadyConsumed && repeat.cause.contains(order.id.as_str()));
}

#[tokio::test]
async fn a_confirm_that_races_a_cancel_or_the_expirer_has_one_winner() {
    let desk = Condors::new().await;
    let (other, best) = (desk.other_process("main").await, desk.best().await);
    for round in 0..12 {
        let id = desk.desk.propose_entry(entry(&best, 1)).await.unwrap().standing.id;
        let rival = async {
            tokio::time::sleep(std::time::Duration::from_millis(round)).await;
            match round % 2 {
                0 => other.cancel(&id).await.is_ok(),
                _ => {
                    desk.store.expire_proposals(desk.desk.now() + jiff::SignedDuration::from_secs(60)).await.unwrap()
                        == 1
                }
            }
        };
        let before = desk.desk.overview().await.unwrap().at_risk;
        let (confirmed, rival_won) = tokio::join!(desk.confirm(&id), rival);
        assert_ne!(confirmed.is_ok(), rival_won);
        assert_eq!(desk.desk.overview().await.unwrap().at_risk == before, rival_won);
    }
}

#[tokio::test]
async fn two_proposals_that_fit_only_apart_cannot_both_be_confirmed_even_while_the_first_is_unfilled() {
    let desk = Condors::new().await;
    desk.store
        .change_account(&desk.account.id, |account| {
            account.settings.risk_profile.max_loss_per_ticker_percent = "3".parse().unwrap()
        })
        .await
        .unwrap();
    desk.behave(Behaviour::NeverFills);
    let (other, qty) = (desk.other_process("main").await, desk.best().await.max_qty.into());
    let (first, second) = (desk.propose(qty).await, desk.propose(qty).await);
    let (one, two) = tokio::join!(desk.desk.confirm(&first, Approver::Agent), other.confirm(&second, Approver::Agent));
    assert_eq!(
        [one, two].into_iter().filter_map(Result::err).map(|refusal| refusal.code).collect::<Vec<_>>(),
        [RiskLimit]
    );
}

#[tokio::test]
async fn only_the_owner_can_submit_on_an_approval_account_and_no_other_account_can_see_it() {
    let desk = Condors::new().await;
    desk.store
        .change_account(&desk.account.id, |account| account.settings.autonomy = Autonomy::Approval)
        .await
        .unwrap();
    let (id, stranger) = (desk.propose(1).await, desk.other_process("stranger").await);
    assert_eq!(code(desk.confirm(&id).await), ApprovalRequired);
    assert_eq!(
        (code(stranger.confirm(&id, Approver::Owner).await), code(stranger.cancel(&id).await)),
        (ProposalNotFound, ProposalNotFound)
    );
    assert!(desk.sent().is_empty() && stranger.trail(id.as_str()).await.is_err());
    let order = desk.desk.confirm(&id, Approver::Owner).await.unwrap();
    assert_eq!(code(stranger.propose_exit(&order.position, Default::default()).await), PositionNotFound);
}

#[tokio::test]
async fn a_saved_strategy_must_be_the_one_that_the_scan_used() {
    let desk = Condors::new().await;
    let run = desk.desk.optimise(&request()).await.unwrap();
    let [used, unused] = [
        desk.desk.save_strategy(&run.id, 1, StrategyEdit::named("a")).await,
        desk.desk.save_strategy(&run.id, 2, StrategyEdit::named("b")).await,
    ]
    .map(|saved| saved.unwrap().id);
    let found = desk.desk.find(&request(), Some(&used)).await.unwrap().results.remove(0);
    let with = |strategy: &lastword_gate::ids::StrategyId| EntryRequest {
        saved_strategy_id: Some(strategy.clone()),
        ..entry(&found, 1)
    };
    assert_eq!(code(desk.desk.propose_entry(with(&unused)).await), InvalidCandidate);
    assert_eq!(code(desk.other_process("stranger").await.propose_entry(with(&used)).await), InvalidArgument);
    let six_fields =
        EntryRequest { candidate: StatedCandidate { id: None, root: None, ..(&found).into() }, ..with(&used) };
    let proposal = desk.desk.propose_entry(six_fields).await.unwrap();
    assert_eq!(desk.desk.trail(proposal.standing.id.as_str()).await.unwrap().0[0].id, run.id.as_str());
}

#[tokio::test]
async fn a_stuck_exit_blocks_a_second_until_it_is_cancelled_after_30_seconds() {
    let desk = Condors::new().await;
    let id = desk.open(1).await.id;
    let earlier = desk.desk.propose_exit(&id, Default::default()).await.unwrap().standing.id;
    desk.behave(Behaviour::NeverFills);
    desk.exit(&id).await.unwrap();
    desk.wait(29).await;
    assert_eq!(desk.position(&id).await.status, PositionStatus::Closing);
    assert_eq!(
        [
            code(desk.exit(&id).await),
            code(desk.confirm(&earlier).await),
            code(desk.roll(roll(&id, FullRoll, None)).await)
        ],
        [PositionBusy; 3]
    );
    desk.wait(1).await;
    let (position, valuation) = desk.desk.positions(Some(&id)).await.unwrap().remove(0);
    assert!(position.status == PositionStatus::Open && valuation.needs_attention[0].contains("did not fill"));
    desk.behave(Behaviour::Normal);
    assert_eq!(desk.exit(&id).await.unwrap().status, SpreadStatus::Filled);
    assert_eq!(code(desk.confirm(&earlier).await), PositionNotFound);
}

#[tokio::test]
async fn a_halt_cancels_a_working_entry_and_never_blocks_an_exit() {
    let desk = Condors::new().await;
    let held = desk.open(1).await.id;
    desk.behave(Behaviour::NeverFills);
    let working = desk.confirm(&desk.propose(1).await).await.unwrap().id;
    crate::harness::halt(&desk.store, &desk.account.id, Some("news")).await;
    desk.store
        .change_account(&desk.account.id, |account| {
            account.settings.risk_profile.max_loss_total_percent = "0".parse().unwrap()
        })
        .await
        .unwrap();
    desk.wait(0).await;
    assert_eq!(desk.desk.order(&working).await.unwrap().status, SpreadStatus::Cancelled);
    desk.behave(Behaviour::Normal);
    assert_eq!(desk.exit(&held).await.unwrap().status, SpreadStatus::Filled);
}

#[tokio::test]
async fn closing_offers_at_least_a_cent_and_at_most_the_wing_and_leaves_only_a_bidless_long() {
    let desk = Condors::new().await;
    let position = desk.open(1).await;
    let short_put = position.held.condor.vertical(Right::Put).unwrap().short;
    let [short_call, long_call] = position.held.condor.vertical(Right::Call).unwrap().contracts();
    desk.requote(&short_put, "40", "45");
    assert_eq!(desk.exit(&position.id).await.unwrap().limit(), position.held.condor.worst_case().paid());
    desk.wait(30).await;

    [&short_put, &short_call, &long_call].into_iter().for_each(|contract| desk.requote(contract, "0", "0.01"));
    let order = desk.exit(&position.id).await.unwrap();
    let actions: Vec<_> = order.legs.iter().map(|leg| leg.action).collect();
    assert_eq!(
        (order.limit(), actions),
        (credit("-0.01"), vec![Action::BuyToClose, Action::SellToClose, Action::BuyToClose])
    );
    assert_eq!(desk.position(&position.id).await.left_to_expire, [long_call]);
}

#[tokio::test]
async fn credit_accumulates_through_both_kinds_of_roll_to_the_final_result() {
    let desk = Condors::new().await;
    let opened = desk.open(2).await;
    let id = &opened.id;
    let choice = desk
        .desk
        .find_rolls(id, Some(SpreadRoll), Some(Right::Call), Default::default())
        .await
        .unwrap()
        .rolls
        .remove(0);
    let one_side = desk.roll(RollRequest { candidate: Some(choice.id), ..roll(id, SpreadRoll, None) }).await.unwrap();
    let rolled = desk.position(id).await;
    assert_eq!(
        (one_side.legs.len(), &rolled.held, rolled.held.condor.put),
        (4, &choice.terms.result(), opened.held.condor.put)
    );

    desk.roll(roll(id, FullRoll, None)).await.unwrap();
    let rolled_again = desk.position(id).await;
    assert!(
        rolled_again.rolls == 2
            && rolled_again.held.condor.put.unwrap().expiry > opened.held.condor.put.unwrap().expiry
    );
    desk.exit(id).await.unwrap();

    let orders = desk.desk.orders().await.unwrap();
    let result: Usd = orders
        .iter()
        .flat_map(|order| order.executions())
        .map(|fill| fill.net_credit.for_contracts(fill.qty) - fill.fees)
        .sum();
    assert_eq!((orders.len(), desk.desk.positions(Some(id)).await.unwrap()[0].1.pnl), (5, Some(result)));
    assert_eq!(desk.desk.overview().await.unwrap().funds.equity, Usd::estimated(100_000.0) + result);
    assert!(desk.position(id).await.left_to_expire.is_empty());
}

#[tokio::test]
async fn a_side_rolled_to_another_expiry_can_lose_on_its_own() {
    let desk = Condors::new().await;
    let opened = desk.open(1).await;
    let expiry = Some(opened.held.condor.put.unwrap().expiry + jiff::Span::new().days(7));
    desk.roll(RollRequest { expiry, ..roll(&opened.id, SpreadRoll, Some(Right::Put)) }).await.unwrap();
    let held = desk.position(&opened.id).await.held;
    assert_eq!(held.max_loss(), opened.held.condor.worst_case().for_contracts(2) - held.cash);
}

#[tokio::test]
async fn a_roll_keeps_a_shared_short_and_refuses_what_makes_no_sense() {
    let desk = Condors::new().await;
    let opened = desk.open(1).await;
    let id = &opened.id;
    let put = opened.held.condor.put.unwrap();
    let one = PerShare::estimated(1.0);
    let put_roll = || roll(id, SpreadRoll, Some(Right::Put));
    assert_eq!(code(desk.roll(roll(id, SpreadRoll, None)).await), InvalidArgument);
    assert_eq!(code(desk.roll(RollRequest { short_strike: Some(put.short), ..put_roll() }).await), InvalidArgument);
    assert_eq!(code(desk.roll(RollRequest { close_credit: Some(credit("-99")), ..put_roll() }).await), InvalidArgument);
    assert_eq!(
        code(desk.roll(RollRequest { long_strike: Some(PerShare::estimated(420.0)), ..put_roll() }).await),
        RiskLimit
    );
    let narrower = RollRequest { short_strike: Some(put.short), long_strike: Some(put.long + one), ..put_roll() };
    let order = desk.roll(narrower).await.unwrap();
    assert_eq!((order.status, order.legs.len()), (SpreadStatus::Filled, 2));
}

#[tokio::test]
async fn a_full_roll_whose_second_half_fails_shows_as_closed() {
    for behaviour in [Behaviour::RejectsOpens, Behaviour::NeverFillsOpens] {
        let desk = Condors::new().await;
        let id = desk.open(1).await.id;
        let above_market = RollRequest { open_credit: Some(credit("1.90")), ..roll(&id, FullRoll, None) };
        assert_eq!(code(desk.roll(above_market).await), PriceDrift);
        desk.behave(behaviour);
        desk.roll(roll(&id, FullRoll, None)).await.unwrap();
        desk.wait(30).await;
        let position = desk.position(&id).await;
        assert_eq!((position.status, position.rolls, position.at_risk()), (PositionStatus::Closed, 0, Usd::ZERO));
        assert!(position.note.unwrap().contains("did not open the new ones"));
    }
}

#[tokio::test]
async fn a_partly_filled_full_roll_opens_only_what_it_closed() {
    let desk = Condors::new().await;
    let opened = desk.open(3).await;
    desk.behave(Behaviour::FillsOne);
    desk.roll(roll(&opened.id, FullRoll, None)).await.unwrap();
    assert!(
        desk.sent().last().unwrap().legs.iter().all(|leg| !leg.action.opens()),
        "nothing opens before the close has filled"
    );
    desk.wait(30).await;
    desk.wait(30).await;
    let mut held: Vec<_> =
        desk.desk.positions(None).await.unwrap().into_iter().map(|(p, _)| (p.held.qty, p.rolls, p.status)).collect();
    held.sort_by_key(|held| held.0);
    assert_eq!(held, [(1, 1, PositionStatus::Open), (2, 0, PositionStatus::Open)]);
    assert_eq!(desk.position(&opened.id).await.cumulative_credit(), opened.cumulative_credit());
}

#[tokio::test]
async fn a_ticket_with_no_reply_is_looked_up_and_never_sent_again() {
    let desk = Condors::new().await;
    desk.behave(Behaviour::LosesRequests);
    let order = desk.confirm(&desk.propose(1).await).await.unwrap();
    desk.wait(119).await;
    desk.other_process("main").await.work().await;
    assert!(desk.desk.order(&order.id).await.unwrap().is_live());
    desk.wait(1).await;
    assert_eq!((desk.desk.order(&order.id).await.unwrap().status, desk.sent().len()), (SpreadStatus::Cancelled, 1));
}

#[tokio::test]
async fn a_rejection_by_the_broker_is_reported_and_frees_the_risk() {
    let desk = Condors::new().await;
    desk.behave(Behaviour::RejectsOpens);
    assert_eq!(code(desk.confirm(&desk.propose(1).await).await), BrokerRejected);
    assert!(desk.desk.overview().await.unwrap().at_risk.is_empty());
}

#[tokio::test]
async fn a_wing_with_no_quote_is_not_left_behind_while_its_short_has_value() {
    let desk = Condors::new().await;
    let position = desk.open(1).await;
    desk.requote(&position.held.condor.vertical(Right::Put).unwrap().contracts()[1], "0", "0");
    assert_eq!(code(desk.exit(&position.id).await), MarketClosed);
}

#[tokio::test]
async fn a_roll_cannot_close_and_open_the_same_contract() {
    let desk = Condors::new().await;
    let opened = desk.open(1).await;
    let put = opened.held.condor.put.unwrap();
    let (short_strike, long_strike) = (Some(put.long), Some(put.long - (put.short - put.long)));
    let refusal = desk
        .roll(RollRequest { short_strike, long_strike, ..roll(&opened.id, SpreadRoll, Some(Right::Put)) })
        .await
        .unwrap_err();
    assert!(refusal.cause.contains("cannot both close and open"), "{refusal:?}");
}
