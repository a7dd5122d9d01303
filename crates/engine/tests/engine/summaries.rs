//! A kept summary is never given as fresher than it is.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use async_trait::async_trait;
use lastword_engine::{clock::ManualClock, service::Service, settings::Settings, summaries::Question};
use lastword_gate::names::Mode;
use lastword_market::Timeframe;
use lastword_research::{
    evidence::{EvidenceOf, EvidenceReport},
    replay::{MarketHistory, Replay},
};
use lastword_store::{DataKind, Location, Store, StoreError, Topic, TrialFilter};
use tokio::time::sleep;

/// Too slow to be waited for. Its answer is the revision that it read.
struct Slow {
    times_answered: Arc<AtomicUsize>,
}

impl PartialEq for Slow {
    fn eq(&self, _: &Slow) -> bool {
        true
    }
}

#[async_trait]
impl Question for Slow {
    type Answer = i64;
    const TOPIC: Topic = Topic::Trials;

    async fn answer(&self, store: &Store) -> Result<i64, StoreError> {
        let revision = store.revision(Self::TOPIC).await?;
        self.times_answered.fetch_add(1, SeqCst);
        sleep(Duration::from_millis(300)).await;
        Ok(revision)
    }
}

async fn service() -> (Store, Service) {
    let store = Store::open(&Location::Memory, DataKind::Replayed).await.unwrap();
    (store.clone(), Service::new(store, Settings::default(), Arc::new(ManualClock::default()), |_| None))
}

#[tokio::test]
async fn a_slow_answer_is_made_once_and_is_marked_as_outdated_until_it_is_made_again() {
    let (store, service) = service().await;
    let times_answered = Arc::new(AtomicUsize::new(0));
    let question = || Slow { times_answered: times_answered.clone() };
    let ask = async || {
        let summary = service.summary(question()).await.unwrap();
        (*summary.answer, summary.outdated_since.is_some())
    };
    assert_eq!(tokio::join!(ask(), ask(), ask()), ((0, false), (0, false), (0, false)));
    assert_eq!(times_answered.load(SeqCst), 1);

    store.count_change_of_trials().await.unwrap();
    assert_eq!(ask().await, (0, true));
    loop {
        match ask().await {
            (0, true) => sleep(Duration::from_millis(50)).await,
            other => break assert_eq!(other, (1, false)),
        }
    }
    assert_eq!(times_answered.load(SeqCst), 2);

    store.count_change_of_trials().await.unwrap();
    assert_eq!(*service.current_answer(question()).await.unwrap(), 2);
}

#[tokio::test]
async fn the_kept_evidence_follows_every_change_of_a_trial() {
    let (store, service) = service().await;
    let market = crate::harness::market("SIM");
    let kept = async || service.current_answer(EvidenceOf(TrialFilter::default())).await.unwrap();
    assert_eq!(kept().await.runs, 0);

    let histories = vec![MarketHistory::new(market, lastword_venues::simulated::candles(1, Timeframe::M15, 2_000))];
    let settings = Settings { mode: Mode::Shadow, replay_accounts: Vec::new(), ..Settings::default() };
    Replay::new(histories, settings).run(Some(&store), |_| {}).await.unwrap();
    let afresh = EvidenceReport::read(&store, &TrialFilter::default()).await.unwrap();
    assert!(afresh.runs > 0);
    assert_eq!(*kept().await, afresh);
    assert!(Arc::ptr_eq(&kept().await, &kept().await));
}
