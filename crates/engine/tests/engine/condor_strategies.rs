//! A seller's own strategies, their results, and the events inside a trade's life.

use lastword_engine::options::{Criteria, SearchRequest, StrategyEdit};
use lastword_gate::{
    ids::StrategyId,
    options::{NetCredit, Structure},
    proposal::{Approver, RefusalCode},
};
use lastword_options::{
    ClosedBy, Dates, ExitRule, Position,
    PositionStatus::*,
    StrategyRules,
    search::{Filter, Filters},
};
use lastword_store::Payload;

use crate::condor_harness::*;

fn monthly_16_delta() -> Criteria {
    let filters = Filters {
        put_delta: Some(0.16),
        call_delta: Some(0.16),
        width: "5".parse().ok(),
        monthly_only: Some(true),
        ..Filters::default()
    };
    Criteria { filters, ..Criteria::default() }
}

async fn saved(condors: &Condors, exit_rules: StrategyRules) -> StrategyId {
    let edit = StrategyEdit { criteria: monthly_16_delta(), exit_rules, ..StrategyEdit::named("mine") };
    condors.desk.save_own_strategy(edit).await.unwrap().id
}

/// The position, and the summary that was approved.
async fn open_with(condors: &Condors, strategy: &StrategyId) -> (Position, String) {
    let best = condors.desk.find(&request(), Some(strategy)).await.unwrap().results.remove(0);
    let proposal = condors.desk.propose_entry(entry(&best, 1)).await.unwrap();
    let order = condors.confirm(&proposal.standing.id).await.unwrap();
    let Payload::Condor(details) = proposal.payload else { panic!("not a condor") };
    (condors.position(&order.position).await, details.summary)
}

#[tokio::test]
async fn a_strategy_finds_what_its_filters_find_until_it_is_changed_or_deleted() {
    let condors = Condors::new().await;
    let id = saved(&condors, StrategyRules::default()).await;
    let found = async |request: SearchRequest, strategy| {
        let scan = condors.desk.find(&request, strategy).await?;
        Ok::<_, lastword_gate::proposal::Refusal>(Vec::from_iter(scan.results.iter().map(|it| it.condor())))
    };
    let named = found(SearchRequest { criteria: monthly_16_delta(), ..request() }, None).await.unwrap();
    assert_eq!((named.len(), named[0].first_expiry().to_string()), (1, "2025-05-16".into()));
    assert_eq!(found(request(), Some(&id)).await.unwrap(), named);

    let mut edit =
        StrategyEdit { removed_filters: vec![Filter::MonthlyOnly, Filter::CallDelta], ..StrategyEdit::default() };
    edit.criteria.filters.structure = Some(Structure::PutSpread);
    let changed = condors.desk.change_strategy(&id, edit).await.unwrap();
    assert_eq!((changed.name.as_str(), changed.query.filters.put_delta), ("mine", Some(0.16)));
    let spreads = found(request(), Some(&id)).await.unwrap();
    assert!(spreads.len() == 3 && spreads.iter().all(|it| it.structure() == Structure::PutSpread));

    assert!(condors.other_process("stranger").await.delete_strategy(&id).await.is_err());
    condors.desk.delete_strategy(&id).await.unwrap();
    assert_eq!(found(request(), Some(&id)).await.unwrap_err().code, RefusalCode::InvalidArgument);
    assert!(condors.desk.overview().await.unwrap().strategies.is_empty());
}

#[tokio::test]
async fn a_position_keeps_the_rules_that_were_approved_with_it_and_its_results_go_to_its_strategy() {
    let condors = Condors::new().await;
    let id = saved(&condors, StrategyRules { exit_at_profit_percent: "25".parse().ok(), ..Default::default() }).await;
    let (opened, summary) = open_with(&condors, &id).await;
    assert!(summary.contains("at 25% of the credit") && !summary.contains("mine"), "{summary}");
    condors.exit(&condors.open_as(Structure::IronFly, 1).await.id).await.unwrap();
    condors.desk.delete_strategy(&id).await.unwrap();

    condors.price_at(&opened.held.condor, NetCredit::from_units(opened.cumulative_credit().units() / 200 * 100), "0");
    condors.desk.monitor().await.unwrap();
    let closed = condors.position(&opened.id).await;
    assert_eq!(closed.closed_by, Some(ClosedBy::Rule(ExitRule::AtProfit)));
    let performance = condors.desk.performance().await.unwrap();
    let own = &performance.by_strategy[&Some(id)];
    assert_eq!((own.name.as_deref(), own.results.wins, Some(own.results.pnl)), (Some("mine"), 1, closed.result()));
    assert_eq!(performance.by_strategy[&None].results.losses, 1);
    assert_eq!(
        (performance.by_month["2025-04"], performance.by_ticker[&ticker()]),
        (performance.total, performance.total)
    );
    assert_eq!(performance.total.pnl, condors.cash_flow().await);
}

#[tokio::test]
async fn a_strategy_cannot_loosen_the_owners_stop() {
    let condors = Condors::new().await;
    condors.set("exit_at_loss_multiple", "1").await;
    let id = saved(&condors, StrategyRules { exit_at_loss_multiple: "3".parse().ok(), ..Default::default() }).await;
    let (opened, _) = open_with(&condors, &id).await;
    condors.price_at(&opened.held.condor, opened.cumulative_credit() + opened.cumulative_credit(), "0");
    condors.desk.monitor().await.unwrap();
    assert_eq!(condors.position(&opened.id).await.status, Closed);
}

#[tokio::test]
async fn only_the_owner_can_withdraw_the_exit_of_a_strategys_rule() {
    let condors = Condors::new().await;
    let id = saved(&condors, StrategyRules { exit_at_dte: 60.try_into().ok(), ..Default::default() }).await;
    let (opened, _) = open_with(&condors, &id).await;
    condors.behave(Behaviour::RejectsAll);
    condors.desk.monitor().await.unwrap();
    assert!(condors.desk.withdraw_exit(&opened.id, Approver::Agent).await.is_err());
    condors.desk.withdraw_exit(&opened.id, Approver::Owner).await.unwrap();
    condors.behave(Behaviour::Normal);
    condors.pass_ms(600_000);
    condors.desk.monitor().await.unwrap();
    assert_eq!(condors.position(&opened.id).await.status, Open);
}

#[tokio::test]
async fn events_show_where_they_fall_and_can_be_avoided() {
    let condors = Condors::new().await;
    condors.list_events("SIM,2025-01-30,earnings\nOTHER,2025-05-06,earnings");
    assert_eq!(condors.best().await.events, Default::default(), "a past date says nothing of the next");

    condors.list_events("sim,2025-05-06,Earnings");
    let mut avoiding = request();
    avoiding.criteria.filters.avoid_events = Some(true);
    let scan = condors.desk.find(&avoiding, None).await.unwrap();
    assert!(scan.notes[0].contains("Not every event"));
    let shown = &scan.results[0].events;
    assert_eq!((&shown.earnings, &shown.ex_dividend), (&Dates::Known(Vec::new()), &Dates::Unknown));
    assert!(scan.results.iter().all(|candidate| candidate.expiry.to_string() == "2025-05-02"));
    avoiding.criteria.filters.monthly_only = Some(true);
    assert_eq!(condors.desk.find(&avoiding, None).await.unwrap().results, []);

    let (opened, summary) = open_with(&condors, &saved(&condors, StrategyRules::default()).await).await;
    assert!(summary.contains("earnings on 2025-05-06"), "{summary}");
    let view = condors.desk.morning_view(Some(&opened.id)).await.unwrap();
    assert_eq!(view.positions[0].events.as_ref().unwrap().named(), ["earnings on 2025-05-06"]);
}

#[tokio::test]
async fn a_bad_row_of_events_refuses_searches_and_entries_and_never_a_roll_or_an_exit() {
    let condors = Condors::new().await;
    let best = condors.best().await;
    let id = condors.open(1).await.id;
    condors.list_events("SIM,2025-05-06,earnings\nSIM,2025-05-07,split");
    let search = condors.desk.find(&request(), None).await.unwrap_err();
    assert!(search.code == RefusalCode::InvalidArgument && search.cause.contains("line 3: kind"), "{search}");
    assert_eq!(condors.desk.propose_entry(entry(&best, 1)).await.unwrap_err(), search);
    assert_eq!(condors.desk.morning_view(None).await.unwrap().events_fault, Some(search));
    assert!(!condors.desk.find_rolls(&id, None, None, Default::default()).await.unwrap().rolls.is_empty());
    condors.desk.analyse_position(&id, &Default::default()).await.unwrap();
    condors.exit(&id).await.unwrap();
}

#[tokio::test]
async fn an_account_that_may_open_nothing_is_offered_none() {
    let condors = Condors::new().await;
    crate::harness::halt(&condors.store, &condors.account.id, Some("news")).await;
    let scan = condors.desk.find(&request(), None).await.unwrap();
    assert!(scan.results.iter().all(|candidate| candidate.max_qty == 0) && scan.notes[0].contains("HALTED"));
}
