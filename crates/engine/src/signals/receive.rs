//! Takes a signal in: reads it, finds its market, and stores it once.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    ids::{AccountId, EvaluationId, MarketId, SourceName},
    wrapper::clipped,
};
use lastword_market::{
    Calendar,
    outside::{Direction, RawSignal, SignalFault, SignalRefusal, SignalRequest, names_symbol},
};
use lastword_store::{Account, Actor, Credential, SignalStatus, StoreError, StoredSignal};

use crate::{
    readings::{Feed, NodeReport},
    service::Service,
};

/// For each account. `flat` has as much room again, so that a flood of entries cannot keep an exit out.
pub const MOST_SIGNALS_A_MINUTE: u64 = 60;
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// What a door tells the sender.
pub struct Received {
    pub signal: StoredSignal,
    /// It had come before, and nothing more is done about it.
    pub is_repeat: bool,
}

impl Service {
    /// Stores a signal for one account, or why it is refused. It asks no model, and no venue.
    pub async fn receive_signal(
        &self,
        account: &Account,
        sent: Result<RawSignal, SignalRefusal>,
        usual_source: &SourceName,
        by: &Actor,
    ) -> Result<Received, StoreError> {
        let now = self.now();
        let signal = match sent.and_then(|raw| raw.parse(usual_source)) {
            Ok(request) => self.route(account, request, now).await?,
            Err(refusal) => self.unread(account, refusal, MINUTE),
        };
        if let Some(earlier) = self.store.signal(&signal.id).await? {
            self.note_reused_id(&earlier, signal, by).await?;
            return Ok(Received { signal: earlier, is_repeat: true });
        }
        let is_exit = signal.request.as_ref().is_some_and(|request| request.side == Direction::Flat);
        let most = if is_exit { 2 * MOST_SIGNALS_A_MINUTE } else { MOST_SIGNALS_A_MINUTE };
        if self.store.signals_within(&account.id, [now - MINUTE, now]).await? >= most {
            let cause =
                format!("the account has had {MOST_SIGNALS_A_MINUTE} signals in a minute, and more are dropped");
            return self.store_once(self.unread(account, SignalFault::TooManySignals.because(cause), MINUTE), by).await;
        }

        let received = self.store_once(signal, by).await?;
        if !received.is_repeat && received.signal.status == SignalStatus::Pending {
            self.pass_on(account, &received.signal).await;
        }
        Ok(received)
    }

    /// Tells a revoked hook's owner that something still sends to it, at most once an hour.
    pub async fn note_revoked_hook(&self, hook: &Credential) -> Result<(), StoreError> {
        let Some(account) = &hook.account else { return Ok(()) };
        let label = if hook.label.is_empty() { String::new() } else { format!(" ({})", hook.label) };
        let cause = format!("it was sent to the hook {}{label}, which has been revoked", hook.id);
        let signal = self.unread(&self.store.account(account).await?, SignalFault::RevokedHook.because(cause), HOUR);
        self.store_once(signal, &Actor { user: None, at: self.now() }).await?;
        Ok(())
    }

    /// A signal of one of `accounts`.
    pub async fn signal(&self, accounts: &[Account], id: &EvaluationId) -> Result<Option<StoredSignal>, StoreError> {
        let signal = self.store.signal(id).await?;
        Ok(signal.filter(|signal| accounts.iter().any(|account| account.id == signal.account)))
    }

    /// An account's signals, newest first. `before` is the last of the page before.
    pub async fn latest_signals(
        &self,
        account: &Account,
        before: Option<&EvaluationId>,
        limit: u32,
    ) -> Result<Vec<StoredSignal>, StoreError> {
        self.store.signals(&account.id, before, limit).await
    }

    /// Finds a request's market, and checks its time.
    async fn route(
        &self,
        account: &Account,
        request: SignalRequest,
        now: Timestamp,
    ) -> Result<StoredSignal, StoreError> {
        let markets = self.markets_open_to(account).await?;
        let market = markets.iter().find(|market| names_symbol(&request.symbol, &market.symbol));
        let mut checked = request.check_time(self.max_signal_age(), now);
        // A position can outlast the watching of its market, and `flat` still ends it.
        if checked.is_ok() && market.is_none() && request.side != Direction::Flat {
            checked = Err(unwatched(&request, &markets));
        }
        let repeats_since = self.repeats_since(account, &request, now).await?;
        let mut signal = StoredSignal {
            id: request.identity(Some(&account.id), repeats_since),
            account: account.id.clone(),
            received_at: now,
            market: market.cloned(),
            status: SignalStatus::Pending,
            request: Some(request),
            refusal: None,
        };
        match checked {
            Ok(()) => Ok(signal),
            // An earlier copy that was taken in time keeps its result.
            Err(_) if self.store.signal(&signal.id).await?.is_some() => Ok(signal),
            Err(refusal) => {
                // It does not use up its sender's id, so it can be put right and sent again.
                signal.id = refusal_id(&account.id, &format!("{} {}", signal.id, refusal.code), now, MINUTE);
                Ok(signal.refused(refusal))
            }
        }
    }

    /// From when the same body counts as the same signal: the start of its candle. An exit is new again after any entry,
    /// or it would leave that entry open.
    async fn repeats_since(
        &self,
        account: &Account,
        request: &SignalRequest,
        now: Timestamp,
    ) -> Result<Timestamp, StoreError> {
        let candle = Calendar::Utc.period(self.settings.service.timeframe, now).start;
        if request.side != Direction::Flat {
            return Ok(candle);
        }
        let last_entry = self.store.last_entry_signal(&account.id, candle).await?;
        Ok(last_entry.unwrap_or(candle))
    }

    /// Tells the owner, at most once a minute, of a different signal under an old id. A sender that names all its
    /// signals alike would otherwise be ignored in silence.
    async fn note_reused_id(&self, earlier: &StoredSignal, sent: StoredSignal, by: &Actor) -> Result<(), StoreError> {
        let Some(id) = sent.request.as_ref().and_then(|request| request.id.as_ref()) else { return Ok(()) };
        if sent.request == earlier.request {
            return Ok(());
        }
        let cause = format!("its id {id:?} is that of the signal of {:.0}; give each its own", earlier.received_at);
        let refused = StoredSignal { id: refusal_id(&sent.account, "reused id", self.now(), MINUTE), ..sent };
        self.store_once(refused.refused(SignalFault::ReusedId.because(cause)), by).await?;
        Ok(())
    }

    /// The watched markets that the account can trade, its own venue's first.
    async fn markets_open_to(&self, account: &Account) -> Result<Vec<MarketId>, StoreError> {
        // A command has no `--market` of its own, and another node may watch more than this one.
        let mut markets = if self.pulse.borrow().is_some() { self.settings.markets.clone() } else { Vec::new() };
        let feeds = self.store.readings::<Feed>().await?;
        for report in self.store.readings::<NodeReport>().await? {
            for market in report.markets {
                let is_for_bias_only = feeds.iter().any(|feed| feed.market == market && !feed.is_traded);
                if !is_for_bias_only && !markets.contains(&market) {
                    markets.push(market);
                }
            }
        }
        let venue = account.settings.connection.venue();
        let trades_markets = self.member(account).is_some_and(|member| !member.connection.is_candle_file());
        markets.retain(|market| trades_markets && venue.can_trade_on_prices_of(market.venue));
        markets.sort_by_key(|market| market.venue != venue);
        Ok(markets)
    }

    /// A refusal with no request to show. The same cause is stored once in each `period`.
    fn unread(&self, account: &Account, refusal: SignalRefusal, period: SignedDuration) -> StoredSignal {
        StoredSignal {
            id: refusal_id(&account.id, &refusal.cause, self.now(), period),
            account: account.id.clone(),
            received_at: self.now(),
            market: None,
            status: SignalStatus::Refused,
            request: None,
            refusal: Some(refusal),
        }
    }

    async fn store_once(&self, signal: StoredSignal, by: &Actor) -> Result<Received, StoreError> {
        // Read first, so that a flood takes no lock.
        if let Some(earlier) = self.store.signal(&signal.id).await? {
            return Ok(Received { signal: earlier, is_repeat: true });
        }
        let mut locked = self.store.lock_account(&signal.account).await?;
        let is_new = locked.insert_signal(&signal, by).await?;
        locked.tx.commit().await?;
        Ok(Received { signal, is_repeat: !is_new })
    }

    /// Wakes the signal's worker. An exit waits for neither that worker nor an earlier signal's model, so its wish is
    /// stored here too. It still takes its turn, in case such a signal enters meanwhile.
    async fn pass_on(&self, account: &Account, signal: &StoredSignal) {
        if let Some(request) = signal.request.as_ref().filter(|request| request.side == Direction::Flat)
            && let Some(member) = self.member(account)
        {
            let stored = match member.trader.make_way_for(request).await {
                Ok(()) if signal.market.is_none() => {
                    let applied = StoredSignal { status: SignalStatus::Applied, ..signal.clone() };
                    self.store.end_signal(&applied, self.now()).await.map_err(Into::into)
                }
                stored => stored,
            };
            if let Err(refusal) = stored {
                tracing::warn!("signal {} is left for a worker: {}", signal.id, refusal.cause);
            }
        }
        if let Some(alarm) = signal.market.as_ref().and_then(|market| self.signal_alarms.get(market)) {
            alarm.notify_one();
        }
    }

    pub(super) fn max_signal_age(&self) -> SignedDuration {
        SignedDuration::from_secs(self.settings.setups.max_age_seconds.get().into())
    }
}

fn refusal_id(account: &AccountId, what: &str, now: Timestamp, period: SignedDuration) -> EvaluationId {
    let nth_period = now.as_second() / period.as_secs();
    EvaluationId::of_outside(Some(account), &SourceName::of_scanner(), &format!("refused {nth_period} {what}"))
}

fn unwatched(request: &SignalRequest, markets: &[MarketId]) -> SignalRefusal {
    let watched = Vec::from_iter(markets.iter().map(|market| market.symbol.as_str())).join(", ");
    let cause = match watched.as_str() {
        "" => "no market that this account can trade is watched; start `lastword serve --market VENUE:SYMBOL`".into(),
        _ => format!("{:?} is not a watched market; this account can trade {}", request.symbol, clipped(&watched, 200)),
    };
    SignalFault::UnwatchedSymbol.because(cause)
}
