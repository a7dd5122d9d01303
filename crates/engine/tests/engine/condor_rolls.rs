//! Rolls that defend a position.

use lastword_engine::options::{RollChoice, RollRequest};
use lastword_gate::{
    options::{BidAsk, NetCredit, PerShare, Right, RollIntent::*, SpreadStatus, Structure},
    proposal::RefusalCode,
};
use lastword_options::{
    Chain, Position, PositionStatus,
    rolls::{RollAims, RollKind},
};

use crate::condor_harness::*;

/// Opens a structure, and then moves the whole chain down until its short put is 2 in the money.
async fn tested(structure: Structure) -> (Condors, Position) {
    let condors = Condors::new().await;
    let opened = condors.open_as(structure, 1).await;
    let mut chain = condors.broker.chain.lock().unwrap();
    let fall = chain.spot - opened.held.condor.put.unwrap().short + PerShare::estimated(2.0);
    let mut contracts = Vec::<(_, BidAsk, _)>::new();
    for (expiry, right) in chain.expiries().iter().flat_map(|expiry| Right::BOTH.map(|right| (expiry, right))) {
        let moved =
            expiry.side(right).iter().map(|it| (expiry.contract(right, it.strike - fall), it.quote, it.open_interest));
        contracts.extend(moved);
    }
    *chain = Chain::new(ticker(), chain.spot - fall, chain.as_of, chain.feed, contracts).into();
    drop(chain);
    (condors, opened)
}

async fn choices(condors: &Condors, position: &Position, aims: RollAims) -> Vec<RollChoice> {
    condors.desk.find_rolls(&position.id, None, None, aims).await.unwrap().rolls
}

#[tokio::test]
async fn every_kind_of_roll_is_offered_with_its_figures_and_can_be_proposed() {
    let (condors, opened) = tested(Structure::IronCondor).await;
    let choices = choices(&condors, &opened, RollAims::default()).await;
    for (kind, side) in [
        (RollKind::NewStrikes, Some(Right::Put)),
        (RollKind::SameStrikes, Some(Right::Put)),
        (RollKind::UntestedIn, Some(Right::Call)),
        (RollKind::NewStrikes, None),
        (RollKind::SameStrikes, None),
    ] {
        assert!(choices.iter().any(|it| it.kind == kind && it.terms.side == side), "{kind:?} {side:?}");
    }
    for RollChoice { id, kind, terms, mid_credit, figures } in choices {
        assert!(kind != RollKind::UntestedIn || terms.side == Some(Right::Call));
        assert!(mid_credit.unwrap() > terms.net_credit());
        assert_eq!(figures.unwrap().max_loss, terms.result().max_loss());
        let intent = if terms.side.is_some() { SpreadRoll } else { FullRoll };
        condors.desk.propose_roll(RollRequest { candidate: Some(id), ..roll(&opened.id, intent, None) }).await.unwrap();
    }
}

#[tokio::test]
async fn the_untested_side_comes_in_as_far_as_a_fly_and_no_further() {
    let (condors, opened) = tested(Structure::IronCondor).await;
    let short_put = opened.held.condor.put.unwrap().short;
    let calls_to =
        |strike| RollRequest { short_strike: Some(strike), ..roll(&opened.id, SpreadRoll, Some(Right::Call)) };
    let inverted = condors.roll(calls_to(short_put - PerShare::estimated(1.0))).await;
    assert_eq!(inverted.unwrap_err().code, RefusalCode::InvalidArgument);
    let offered = choices(&condors, &opened, RollAims::default()).await;
    assert!(offered.iter().any(|choice| choice.terms.to.structure() == Structure::IronFly));

    assert_eq!(condors.roll(calls_to(short_put)).await.unwrap().status, SpreadStatus::Filled);
    let rolled = condors.position(&opened.id).await;
    assert!(rolled.held.condor.structure() == Structure::IronFly && rolled.at_risk() < opened.at_risk());
}

#[tokio::test]
async fn strikes_in_the_money_roll_out_to_a_target_and_never_deeper() {
    for (structure, intent) in [(Structure::PutSpread, FullRoll), (Structure::IronCondor, FullRoll)] {
        let (condors, opened) = tested(structure).await;
        let put = opened.held.condor.put.unwrap();
        let aims = RollAims { target_dte: Some(58), keep_strikes: Some(true), credit_only: false };
        let deeper = RollRequest {
            short_strike: Some(put.short + PerShare::estimated(1.0)),
            aims: RollAims { keep_strikes: None, ..aims },
            ..roll(&opened.id, intent, Some(Right::Put))
        };
        assert!(condors.roll(deeper).await.unwrap_err().cause.contains("not out of the money"));

        condors.roll(RollRequest { aims, ..roll(&opened.id, intent, None) }).await.unwrap();
        let rolled = condors.position(&opened.id).await;
        let now = rolled.held.condor.put.unwrap();
        assert_eq!((rolled.status, now.short, now.long), (PositionStatus::Open, put.short, put.long));
        assert_eq!(now.expiry.to_string(), "2025-05-30");
        // A lone spread moves in one order.
        assert_eq!(condors.desk.orders().await.unwrap().len(), 1 + structure.rights().count());
    }
}

#[tokio::test]
async fn credit_only_offers_and_proposes_no_debit() {
    let (condors, opened) = tested(Structure::IronCondor).await;
    let aims = RollAims { credit_only: true, ..RollAims::default() };
    let paying = choices(&condors, &opened, aims).await;
    assert!(!paying.is_empty() && paying.iter().all(|choice| choice.terms.net_credit() > NetCredit::ZERO));

    let costly = choices(&condors, &opened, RollAims::default()).await.remove(0);
    assert!(costly.terms.net_credit() < NetCredit::ZERO);
    let request = RollRequest { candidate: Some(costly.id), aims, ..roll(&opened.id, SpreadRoll, None) };
    assert!(condors.roll(request).await.unwrap_err().cause.contains("credit_only"));
}
