//! Reading trials a page at a time.

use jiff::Timestamp;
use lastword_perps::Target;
use lastword_store::TrialFilter;

use crate::{Database, on_both_databases};

on_both_databases!(pages_lose_and_repeat_nothing_and_are_summed_up_on_another_thread);

/// Trials 1000 to 1699, each with a target. Seven share each time, so pages end inside a tie.
const FILL: &str = r#"
    WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1699)
    INSERT INTO evaluations (id, at, symbol, plan_status, outcome, summary) SELECT CAST(n AS TEXT), n / 7, 'SIM', '', '', '' FROM numbers;
    INSERT INTO trials (evaluation_id, at, market, symbol, timeframe, planner, is_open, record)
    SELECT id, at, 'bybit:SIM', symbol, '15m', 'rules', 0, id FROM evaluations;
    INSERT INTO targets (id, evaluation_id, market, status, landmark, created_at)
    SELECT id, id, 'bybit:SIM', 'active', '{"kind":"bias_flip","to":"LONG"}', at FROM evaluations"#;

async fn pages_lose_and_repeat_nothing_and_are_summed_up_on_another_thread(mut database: Database) {
    database.backdoor.run(FILL).await.unwrap();
    let [since, until] = [150, 230].map(|time| Timestamp::from_millisecond(time).ok());
    for (filter, expected) in
        [(TrialFilter::default(), 1000..1700), (TrialFilter { since, until, ..TrialFilter::default() }, 1050..1610)]
    {
        let look = |trials: Vec<u32>, targets: Vec<Target>| {
            let armed = Vec::from_iter(targets.iter().map(|target| target.id.as_str().parse::<u32>().unwrap()));
            (std::thread::current().id(), trials, armed)
        };
        let (thread, trials, armed) = database.stores[0].sum_up_trials(&filter, |id: u32| id, look).await.unwrap();
        assert_ne!(thread, std::thread::current().id());
        assert_eq!([trials, armed], [expected.clone(), expected].map(Vec::from_iter));
    }
}
