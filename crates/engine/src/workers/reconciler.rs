//! The worker that looks after one account's perpetuals and stocks.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use futures::FutureExt;
use lastword_gate::{names::Venue, proposal::Refusal};
use tokio::{sync::Notify, time::Instant};
use tokio_util::task::AbortOnDropHandle;

use super::{Pass, Trouble, Worker};
use crate::{
    perps::{Survey, Trader},
    readings::AccountCheck,
    service::Service,
    venue_call::in_time,
};

/// A survey is several requests, and every account on a host shares the venue's limit.
const POLLS_PER_SURVEY: u32 = 6;
const LONGEST_BETWEEN_SURVEYS: Duration = Duration::from_secs(60);
/// A market entry has either filled and needs its stop checked, or is about to be cancelled.
const MARKET_ENTRY_POLL: Duration = Duration::from_secs(1);

/// Each pass tends the live orders. Everything else runs beside the passes, so that it can never delay an exit.
pub(super) struct Reconciler {
    service: Arc<Service>,
    trader: Arc<Trader>,
    advice: Errand,
    survey: Errand,
    next_survey: Instant,
}

/// Work in the background, at most one run at a time.
#[derive(Default)]
struct Errand {
    running: Option<AbortOnDropHandle<Result<(), String>>>,
    /// Of the last run that ended.
    failure: Option<String>,
}

impl Errand {
    /// Takes in the result of a run that has ended.
    fn is_idle(&mut self) -> bool {
        if let Some(ended) = self.running.as_mut().and_then(FutureExt::now_or_never) {
            self.failure = ended.unwrap_or_else(|_| Err("it crashed".into())).err();
            self.running = None;
        }
        self.running.is_none()
    }

    /// `alarm` is rung if the run fails after a success or the reverse, so that the worker's health says so at once.
    fn start(&mut self, alarm: Arc<Notify>, work: impl Future<Output = Result<(), String>> + Send + 'static) {
        let was_failing = self.failure.is_some();
        self.running = Some(AbortOnDropHandle::new(tokio::spawn(async move {
            let outcome = work.await;
            if outcome.is_err() != was_failing {
                alarm.notify_one();
            }
            outcome
        })));
    }
}

impl Reconciler {
    pub fn new(service: Arc<Service>, trader: Arc<Trader>) -> Reconciler {
        Reconciler {
            service,
            trader,
            advice: Errand::default(),
            survey: Errand::default(),
            next_survey: Instant::now(),
        }
    }

    fn run_errands(&mut self, has_news: bool) {
        if self.advice.is_idle() {
            if self.trader.has_advice() {
                let trader = self.trader.clone();
                let judge = async move { trader.judge_advice(&mut Vec::new()).await.map_err(cause) };
                self.advice.start(self.trader.has_work.clone(), judge);
            } else {
                self.advice.failure = None;
            }
        }
        if has_news {
            self.next_survey = Instant::now();
        }
        if self.survey.is_idle() && (self.survey.failure.is_some() || Instant::now() >= self.next_survey) {
            self.next_survey = Instant::now() + LONGEST_BETWEEN_SURVEYS.min(self.service.poll() * POLLS_PER_SURVEY);
            self.survey.start(self.trader.has_work.clone(), survey(self.service.clone(), self.trader.clone()));
        }
    }
}

#[async_trait]
impl Worker for Reconciler {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let mut events = Vec::new();
        let tended = self.trader.tend_orders(&mut events).await;
        self.run_errands(!events.is_empty());

        if let Some(pause) = self.trader.broker.pause() {
            return Err(format!("entries are paused, while stops and exits are still tried: {}", pause.cause).into());
        }
        tended?;
        match self.advice.failure.as_ref().or(self.survey.failure.as_ref()) {
            Some(failure) => Err(failure.clone().into()),
            None if self.trader.is_entering_at_market() => Ok(Pass::Done(self.service.poll().min(MARKET_ENTRY_POLL))),
            None => Ok(Pass::Done(self.service.poll())),
        }
    }

    fn retry_after(&self) -> Duration {
        self.service.poll().min(Duration::from_secs(3))
    }

    fn alarm(&self) -> Option<Arc<Notify>> {
        Some(self.trader.has_work.clone())
    }
}

/// Surveys the account, and leaves what it saw for `status`.
async fn survey(service: Arc<Service>, trader: Arc<Trader>) -> Result<(), String> {
    let at = service.now();
    let Survey { foreign, strays } = trader.survey(&mut Vec::new()).await.map_err(cause)?;
    if trader.venue() != Venue::Paper {
        let equity = in_time(trader.broker.balance()).await.map_err(|error| error.to_string())?.equity;
        let check = AccountCheck { at, equity, not_ours: foreign.iter().map(ToString::to_string).collect() };
        service.store.put_reading(trader.id.as_str(), &check).await.map_err(|error| error.to_string())?;
    }
    strays.iter().find(|stray| stray.failure.is_some()).map_or(Ok(()), |stray| Err(stray.to_string()))
}

fn cause(refusal: Refusal) -> String {
    refusal.cause
}
