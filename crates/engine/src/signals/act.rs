//! What becomes of a stored signal: it ends what it opposes, and then goes through the gate as any setup does.

use std::sync::Arc;

use lastword_gate::{
    ids::MarketId,
    names::{Side, Venue},
    proposal::Refusal,
    run::EntryDecision,
};
use lastword_market::{
    outside::{Arrival, SignalFault, SignalRefusal, SignalRequest},
    setup::Scanner,
    signal::Signal,
};
use lastword_perps::{Event, Happened, paper::Mark};
use lastword_store::{SignalStatus, StoreError, StoredSignal};
use tokio::sync::watch;

use crate::{
    perps::{Desk, Trader},
    service::Service,
    venue_call::in_time,
    workers::{Published, SecondReading, Trouble},
};

/// Levels that have missed more candles than this are no basis for a trade.
const MOST_CANDLES_BEHIND: i32 = 2;
const MAKING_WAY: &str = "its source's opposite position was still open";

/// Whether an account's queue was seen through.
pub(super) enum Progress {
    Done,
    Waiting,
}

/// How far one try at a signal got.
enum Step {
    Ended(Result<SignalStatus, SignalRefusal>),
    /// It stays pending, for this reason.
    Waits(String),
}

pub(super) struct Acting {
    pub service: Arc<Service>,
    pub desk: Arc<Desk>,
    pub market: MarketId,
    pub scanner: watch::Receiver<Published>,
}

impl Acting {
    /// Takes one account's pending signals in order, up to the first that has to wait.
    pub async fn act_on(&self, queue: Vec<StoredSignal>) -> Result<Progress, Trouble> {
        let service = &self.service;
        for (place, signal) in queue.iter().enumerate() {
            let ending = match self.try_once(signal).await? {
                Step::Ended(ending) => ending,
                Step::Waits(why) if is_too_old(service, signal) => {
                    Err(SignalFault::Stale.because(format!("it grew too old while {why}")))
                }
                Step::Waits(why) if queue[place + 1..].iter().any(|later| has_same_source(later, signal)) => {
                    Err(SignalFault::Superseded.because(format!("its source sent another while {why}")))
                }
                Step::Waits(_) => return Ok(Progress::Waiting),
            };
            end(service, signal, ending).await?;
        }
        Ok(Progress::Done)
    }

    async fn try_once(&self, stored: &StoredSignal) -> Result<Step, Trouble> {
        let service = &self.service;
        let account = service.store.account(&stored.account).await?;
        let (Some(request), Some(member)) = (&stored.request, service.member(&account)) else {
            return Ok(Step::Ended(Err(SignalFault::NotPlaced.because("the account trades only options"))));
        };
        let trader = &member.trader;
        let Some(side) = request.side.side() else {
            trader.make_way_for(request).await.map_err(cause)?;
            return Ok(Step::Ended(Ok(SignalStatus::Applied)));
        };
        // A process that stopped halfway may have evaluated it, and then it is never offered again.
        let earlier = service.store.events(&stored.id).await?;
        if !earlier.is_empty() {
            return Ok(Step::Ended(ending_of(&earlier)));
        }
        if is_too_old(service, stored) {
            let is_making_way = self.is_making_way(stored, request).await?;
            let why = if is_making_way { MAKING_WAY } else { "it waited for its market, or for earlier signals" };
            return Ok(Step::Waits(why.into()));
        }

        // It is frozen first, so that a signal with bad levels closes nothing.
        let signal = match self.freeze(stored, request, side).await? {
            Ok(signal) => signal,
            Err(step) => return Ok(step),
        };
        if service.store.busy_accounts(Some(&self.market)).await?.contains(&stored.account) {
            trader.make_way_for(request).await.map_err(cause)?;
            trader.try_to_end(request).await;
            if self.is_making_way(stored, request).await? {
                return Ok(Step::Waits(MAKING_WAY.into()));
            }
        }
        self.evaluate(signal, trader).await
    }

    /// Reads the price, and makes the signal. The error is what to do instead.
    async fn freeze(
        &self,
        stored: &StoredSignal,
        request: &SignalRequest,
        side: Side,
    ) -> Result<Result<Signal, Step>, Trouble> {
        let service = &self.service;
        let scanner = self.scanner.borrow().clone();
        let Some(scanner) = scanner.filter(|scanner| self.is_up_to_date(scanner)) else {
            return Ok(Err(Step::Waits("its market's candles had not come".into())));
        };
        let last_close = scanner.bars().next_back().map(|bar| bar.candle.close);
        let source = SecondReading::after(service.market_data(self.market.venue)?, last_close);
        let quote = match in_time(source.price(&self.market.symbol)).await {
            Ok(quote) => quote,
            Err(error) => return Ok(Err(Step::Waits(format!("its market's price could not be read ({error})")))),
        };
        if service.follows(Venue::Paper, &self.market) {
            service.prices.publish(&self.market.symbol, Mark::new(scanner.market(), quote)).await?;
        }
        let arrival = Arrival {
            id: stored.id.clone(),
            account: Some(stored.account.clone()),
            last_price: quote.price,
            now: service.now(),
        };
        Ok(scanner.signal_from(request, side, arrival).map_err(|refusal| Step::Ended(Err(refusal))))
    }

    async fn evaluate(&self, signal: Signal, trader: &Arc<Trader>) -> Result<Step, Trouble> {
        let signal = Arc::new(signal);
        let mode = self.service.mode().await.mode;
        self.desk.on_signal_for(trader, &signal, mode).await?;
        Ok(Step::Ended(ending_of(&self.service.store.events(signal.id()).await?)))
    }

    /// Whether an order that the signal ends is still live.
    async fn is_making_way(&self, stored: &StoredSignal, request: &SignalRequest) -> Result<bool, StoreError> {
        let orders = self.service.store.live_orders(&stored.account).await?;
        Ok(orders.iter().any(|live| live.is_ended_by(request)))
    }

    /// A market that shuts has no candles overnight, and its levels still stand.
    fn is_up_to_date(&self, scanner: &Scanner) -> bool {
        let oldest = self.service.now() - scanner.market().timeframe.duration() * MOST_CANDLES_BEHIND;
        !self.market.venue.capabilities().is_always_open || scanner.last_close() >= Some(oldest)
    }
}

/// Ends the signals that no worker has taken up, as when their market is no longer watched.
pub(crate) async fn expire_signals(service: &Service) -> Result<(), Trouble> {
    let longest = service.max_signal_age() + service.longest_pass();
    for signal in service.store.pending_signals(None).await? {
        if signal.market.is_some() && service.now().duration_since(signal.received_at) <= longest {
            continue;
        }
        let member = service.member(&service.store.account(&signal.account).await?);
        let ending = match (&signal.request, member) {
            (Some(request), Some(member)) if request.side.side().is_none() => {
                member.trader.make_way_for(request).await.map_err(cause)?;
                Ok(SignalStatus::Applied)
            }
            _ => Err(SignalFault::Stale.because("no worker took it up in time; is its market still watched?")),
        };
        end(service, &signal, ending).await?;
    }
    Ok(())
}

async fn end(
    service: &Service,
    signal: &StoredSignal,
    ending: Result<SignalStatus, SignalRefusal>,
) -> Result<(), StoreError> {
    let ended = match ending {
        Ok(status) => StoredSignal { status, ..signal.clone() },
        Err(refusal) => signal.clone().refused(refusal),
    };
    service.store.end_signal(&ended, service.now()).await
}

/// What a signal's audit records say became of it.
fn ending_of(events: &[Event]) -> Result<SignalStatus, SignalRefusal> {
    let mut ending = Err(SignalFault::NotPlaced.because("the service stopped before it had offered it to the account"));
    for event in events {
        match &event.what {
            Happened::RiskApproved(_) => ending = Ok(SignalStatus::Ordered),
            Happened::Proposed { .. } => ending = Ok(SignalStatus::Proposed),
            Happened::RiskDenied(denials) => {
                let denials = Vec::from_iter(denials.iter().map(ToString::to_string));
                return Err(SignalFault::Denied.because(denials.join("; ")));
            }
            Happened::OrderRejected { reason, .. } => return Err(SignalFault::NotPlaced.because(reason)),
            Happened::EntryDecided(entry) if entry.decision == EntryDecision::Reject => {
                return Err(
                    SignalFault::Skipped.because(format!("the Entry Agent said no: {}", entry.reasons.join(" ")))
                );
            }
            Happened::PlanResolved { resolution, .. } if !resolution.execution_allowed => {
                let errors = Vec::from_iter(resolution.errors.iter().map(ToString::to_string));
                return Err(
                    SignalFault::Skipped.because(format!("the gate let no plan through: {}", errors.join("; ")))
                );
            }
            _ => {}
        }
    }
    ending
}

/// Its age counts from its own time, if it gave one. A clock that has gone back must not make it young for ever.
fn is_too_old(service: &Service, signal: &StoredSignal) -> bool {
    let said = signal.request.as_ref().and_then(|request| request.time);
    let since = said.map_or(signal.received_at, |said| said.min(signal.received_at));
    service.now().duration_since(since).abs() > service.max_signal_age()
}

fn has_same_source(one: &StoredSignal, other: &StoredSignal) -> bool {
    let source = |signal: &StoredSignal| signal.request.as_ref().map(|request| request.source.clone());
    source(one) == source(other)
}

fn cause(refusal: Refusal) -> String {
    refusal.cause
}
