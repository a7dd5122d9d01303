//! What is shown of a condor between the monitor's passes, and what is kept of it.

use jiff::Timestamp;
use lastword_engine::{
    options::{StrategyEdit, last_pnl, latest_mark, needs_attention},
    readings::CondorMark,
};
use lastword_gate::{
    ids::{PositionId, SearchId},
    options::{RollIntent, Usd},
};
use lastword_store::Search;

use crate::condor_harness::*;

/// The P&L and the notes, as every door shows them.
async fn shown(condors: &Condors, id: &PositionId) -> (Option<Usd>, String) {
    let position = condors.position(id).await;
    let mark = latest_mark(&condors.store, &position, condors.desk.now()).await.unwrap();
    (last_pnl(&position, mark.as_ref()), needs_attention(&position, mark.as_ref()).join(" "))
}

#[tokio::test]
async fn a_value_that_is_old_or_could_not_be_read_or_is_from_before_a_fill_is_unknown() {
    let condors = Condors::new().await;
    let id = condors.open(1).await.id;
    condors.desk.monitor().await.unwrap();
    let fresh = shown(&condors, &id).await;
    assert!(fresh.0.is_some() && fresh.1.is_empty());
    condors.pass_ms(300_000);
    assert_eq!(shown(&condors, &id).await, fresh);
    condors.pass_ms(1);
    let (pnl, notes) = shown(&condors, &id).await;
    assert!(pnl.is_none() && notes.contains("last checked at 2025-04-01T15:00:00Z"), "{notes}");

    for (behaviour, note) in [(Behaviour::Unreachable, "could not be read"), (Behaviour::Closed, "")] {
        condors.behave(Behaviour::Normal);
        condors.desk.monitor().await.unwrap();
        assert_eq!(shown(&condors, &id).await, fresh);
        condors.behave(behaviour);
        assert_eq!(condors.desk.monitor().await.is_ok(), note.is_empty());
        let (pnl, notes) = shown(&condors, &id).await;
        assert!(pnl.is_none() && notes.contains(note) && notes.is_empty() == note.is_empty(), "{notes}");
    }

    condors.behave(Behaviour::Normal);
    condors.desk.monitor().await.unwrap();
    condors.roll(roll(&id, RollIntent::FullRoll, None)).await.unwrap();
    assert_eq!(shown(&condors, &id).await.0, None);
}

#[tokio::test]
async fn a_closed_condors_mark_is_pruned() {
    let condors = Condors::new().await;
    let closed = condors.open(1).await.id;
    condors.open(1).await;
    condors.desk.monitor().await.unwrap();
    condors.exit(&closed).await.unwrap();
    condors.desk.monitor().await.unwrap();
    assert_eq!(condors.store.readings::<CondorMark>().await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_search_is_pruned_after_30_days_unless_something_came_of_it() {
    let condors = Condors::new().await;
    let account = &condors.account.id;
    let position = condors.open(1).await.id;
    let run = condors.desk.optimise(&request()).await.unwrap().id;
    let strategy = condors.desk.save_strategy(&run, 1, StrategyEdit::named("kept")).await.unwrap().id;
    condors.desk.find_rolls(&position, None, None, Default::default()).await.unwrap();
    let used = condors.store.latest_searches(account, 9).await.unwrap();
    let unused = condors.desk.find(&request(), Some(&strategy)).await.unwrap();
    let trail = condors.desk.trail(position.as_str()).await.unwrap();

    for (days, is_kept) in [(29, true), (31, false)] {
        let made_at = Timestamp::now().as_second().unsigned_abs() + days * 24 * 3_600;
        let id = SearchId::new(uuid::Uuid::new_v7(uuid::Timestamp::from_unix_time(made_at, 0, 0, 0)).to_string());
        let search = Search::Scan { ticker: ticker(), query: unused.query, strategy: None, candidates: Vec::new() };
        condors.store.add_search(account, &id, &search, condors.desk.now()).await.unwrap();
        assert_eq!(condors.store.search(account, &unused.id).await.unwrap().is_some(), is_kept);
        let candidate = unused.results[0].candidate_id.as_ref().unwrap();
        assert_eq!(condors.store.candidate(account, candidate).await.unwrap().is_some(), is_kept);
    }
    assert_eq!(used.len(), 3);
    assert_eq!(condors.store.latest_searches(account, 9).await.unwrap()[2..], used);
    assert_eq!(condors.desk.trail(position.as_str()).await.unwrap(), trail);
}

#[tokio::test]
async fn a_rolled_condor_of_the_first_format_gets_its_opening_credit_from_its_entry() {
    let condors = Condors::new().await;
    let opened = condors.open(3).await;
    condors.behave(Behaviour::FillsOne);
    condors.roll(roll(&opened.id, RollIntent::FullRoll, None)).await.unwrap();
    condors.wait(30).await;
    condors.wait(30).await;
    let positions = condors.desk.idle_positions().await.unwrap();
    assert!(positions.len() == 2 && positions.iter().any(|part| part.rolls == 1));
    for position in positions {
        let mut record = serde_json::to_value(&position).unwrap();
        for added_since in ["opening_credit", "last_fill_at", "exit_wish", "failed_exit", "opened_with", "closed_by"] {
            record.as_object_mut().unwrap().remove(added_since).unwrap();
        }
        let mut locked = condors.store.lock_account(&condors.account.id).await.unwrap();
        locked.save_position(&serde_json::from_value(record).unwrap()).await.unwrap();
        locked.tx.commit().await.unwrap();
        assert_eq!(condors.position(&position.id).await.opening_credit, Some(opened.cumulative_credit()));
    }
}
