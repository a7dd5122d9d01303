//! The paper venue for a live service. Its ledger is in the database, so it survives a restart and is the same on every node.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    fills::FillHistory,
    ids::{AccountId, OrderId, Symbol},
    names::Venue,
    order::EntryOrder,
    risk::ApprovedOrder,
    units::{Money, Qty},
};
use lastword_market::{Candle, Market, Timeframe};
use lastword_perps::paper::{Ledger, Mark};
use lastword_store::{CandleFile, Store, StoreError};
use lastword_venues::{Broker, Guarded, Holding, OrderReport, VenueError};

use crate::{clock::Clock, readings::LastPrice};

/// Past this, another node may have taken the market over, and have a newer price.
const OWN_PRICE_LASTS: SignedDuration = SignedDuration::from_secs(10);
const MOST_BEHIND: SignedDuration = SignedDuration::from_mins(3);
const TRIES_TO_SAVE: usize = 5;

/// The latest price of each symbol that paper accounts trade.
pub struct Prices {
    store: Store,
    clock: Arc<dyn Clock>,
    own: Mutex<BTreeMap<Symbol, (Mark, Timestamp)>>,
    /// Set if the only price is this file's last close, which is then always current.
    standing: Option<CandleFile>,
}

impl Prices {
    pub fn new(store: Store, clock: Arc<dyn Clock>) -> Prices {
        Prices { store, clock, own: Mutex::default(), standing: None }
    }

    /// The prices of an account whose one market stands still.
    pub fn standing_at(&self, file: &CandleFile) -> Prices {
        Prices { standing: Some(file.clone()), ..Prices::new(self.store.clone(), self.clock.clone()) }
    }

    pub async fn publish(&self, symbol: &Symbol, mark: Mark) -> Result<(), StoreError> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner).insert(symbol.clone(), (mark, self.clock.now()));
        self.store.put_reading(symbol.as_str(), &LastPrice(mark)).await
    }

    pub async fn of(&self, symbol: &Symbol) -> Result<Option<Mark>, StoreError> {
        if let Some(file) = &self.standing {
            let quote = Quote { price: file.close, at: self.clock.now() };
            let mark = Mark { tick: file.tick, quote, costs: file.costs, venue: Venue::Paper };
            return Ok((file.symbol == *symbol).then_some(mark));
        }
        let own = self.own.lock().unwrap_or_else(PoisonError::into_inner).get(symbol).copied();
        match own.filter(|(_, at)| self.clock.now().duration_since(*at) <= OWN_PRICE_LASTS) {
            Some((mark, _)) => Ok(Some(mark)),
            None => Ok(self.store.reading(symbol.as_str()).await?.map(|LastPrice(mark)| mark)),
        }
    }
}

/// One account at the paper venue.
pub struct StoredPaper {
    account: AccountId,
    starting_cash: Money,
    prices: Arc<Prices>,
    /// Saves this process's markets from racing each other. Between processes, the ledger's revision decides.
    turn: tokio::sync::Mutex<()>,
}

impl StoredPaper {
    pub fn new(account: AccountId, starting_cash: Money, prices: Arc<Prices>) -> StoredPaper {
        StoredPaper { account, starting_cash, prices, turn: Default::default() }
    }

    /// The time from which its orders in `symbol` still need candles.
    pub async fn awaits(&self, symbol: &Symbol) -> Result<Option<Timestamp>, VenueError> {
        Ok(awaited(&self.read().await?, symbol))
    }

    /// Plays these minute candles to its orders.
    pub async fn show(&self, market: &Market, minutes: &[Candle]) -> Result<(), VenueError> {
        let _turn = self.turn.lock().await;
        let (mut ledger, revision) = self.open(None).await?;
        // Read after the ledger, so that every order in it is one that this list has had the chance to hold.
        let live = self.prices.store.live_orders(&self.account).await.map_err(unknown)?;
        for minute in minutes {
            ledger.on_candle(market, minute, minute.close_time(Timeframe::M1));
        }
        ledger.keep_finished(|id| live.iter().any(|live| live.order.id == *id));
        self.save(&ledger, revision).await?.then_some(()).ok_or_else(contended)
    }

    /// The ledger with its revision. It knows the prices of what it holds and of `symbol`.
    async fn open(&self, symbol: Option<&Symbol>) -> Result<(Ledger, i64), VenueError> {
        let stored = self.prices.store.paper_ledger(&self.account).await.map_err(unknown)?;
        let (mut ledger, revision) = stored.unwrap_or_else(|| (Ledger::new(self.starting_cash), 0));
        let symbols: Vec<_> = ledger.awaited().map(|(held, _)| held).chain(symbol).cloned().collect();
        for symbol in symbols {
            if let Some(mark) = self.prices.of(&symbol).await.map_err(unknown)? {
                ledger.mark(&symbol, mark);
            }
        }
        Ok((ledger, revision))
    }

    async fn read(&self) -> Result<Ledger, VenueError> {
        let (ledger, _) = self.open(None).await?;
        Ok(ledger)
    }

    /// A ledger that knows `symbol`'s price and terms, and nothing of the account.
    async fn quoting(&self, symbol: &Symbol) -> Result<Ledger, VenueError> {
        let mut ledger = Ledger::new(Money::ZERO);
        if let Some(mark) = self.prices.of(symbol).await.map_err(unknown)? {
            ledger.mark(symbol, mark);
        }
        Ok(ledger)
    }

    /// False if another process has saved it since `revision` was read.
    async fn save(&self, ledger: &Ledger, revision: i64) -> Result<bool, VenueError> {
        self.prices.store.save_paper_ledger(&self.account, ledger, revision).await.map_err(unknown)
    }

    /// A write that loses to another process has done nothing, so it is safe to try again.
    async fn change(
        &self,
        symbol: &Symbol,
        change: impl Fn(&mut Ledger) -> Result<(), VenueError>,
    ) -> Result<(), VenueError> {
        let _turn = self.turn.lock().await;
        for _ in 0..TRIES_TO_SAVE {
            let (mut ledger, revision) = self.open(Some(symbol)).await?;
            change(&mut ledger)?;
            if self.save(&ledger, revision).await? {
                return Ok(());
            }
        }
        Err(contended())
    }

    /// The last price from before the closing bell is still the latest for a while after it.
    async fn require_open(&self, symbol: &Symbol) -> Result<(), VenueError> {
        let mark = self.prices.of(symbol).await.map_err(unknown)?;
        mark.map_or(Ok(()), |mark| mark.require_open_at(self.prices.clock.now()))
    }

    /// Acting now would skip the minutes not yet played, in which the stop or the target may have been reached.
    fn require_caught_up(&self, ledger: &Ledger, symbol: &Symbol) -> Result<(), VenueError> {
        if self.prices.standing.is_some() {
            return Ok(());
        }
        match awaited(ledger, symbol).filter(|since| self.prices.clock.now().duration_since(*since) > MOST_BEHIND) {
            Some(_) => Err(VenueError::Refused(format!(
                "paper trading is behind on {symbol}'s prices, and catches up while the service watches it"
            ))),
            None => Ok(()),
        }
    }
}

fn awaited(ledger: &Ledger, symbol: &Symbol) -> Option<Timestamp> {
    ledger.awaited().filter(|(held, _)| *held == symbol).map(|(_, since)| since).min()
}

fn contended() -> VenueError {
    VenueError::Refused("the paper ledger was changed by another process".into())
}

fn unknown(error: StoreError) -> VenueError {
    VenueError::Unknown(format!("the paper ledger: {error}"))
}

#[async_trait]
impl Broker for StoredPaper {
    fn venue(&self) -> Venue {
        Venue::Paper
    }

    async fn balance(&self) -> Result<Balance, VenueError> {
        Ok(self.read().await?.balance())
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        self.require_open(symbol).await?;
        self.quoting(symbol).await?.market(symbol)
    }

    async fn instrument(&self, symbol: &Symbol) -> Result<Option<Instrument>, VenueError> {
        self.quoting(symbol).await?.instrument(symbol).map(Some)
    }

    /// The ledger is stored with our own records, so it holds no entry that they lack.
    async fn resting_entries(&self) -> Result<Vec<(Symbol, OrderId)>, VenueError> {
        Ok(Vec::new())
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        Ok(self.read().await?.holdings())
    }

    async fn prepare(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }

    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError> {
        let symbol = &order.order().symbol;
        self.change(symbol, |ledger| {
            ledger.place(&order)?;
            ledger.fill_at_mark(symbol)
        })
        .await
    }

    async fn look_up(&self, _: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        Ok(self.read().await?.look_up(id))
    }

    async fn cancel(&self, symbol: &Symbol, id: &OrderId) -> Result<(), VenueError> {
        self.change(symbol, |ledger| {
            ledger.cancel(id);
            Ok(())
        })
        .await
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        Ok(self.read().await?.position(order))
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        self.change(&order.symbol, |ledger| {
            self.require_caught_up(ledger, &order.symbol)?;
            ledger.protect(order)
        })
        .await
    }

    async fn close(&self, order: &EntryOrder, qty: Qty, _: &OrderId) -> Result<(), VenueError> {
        self.require_open(&order.symbol).await?;
        self.change(&order.symbol, |ledger| {
            self.require_caught_up(ledger, &order.symbol)?;
            ledger.close(order, qty)
        })
        .await
    }

    async fn history(&self, order: &EntryOrder, _: Timestamp) -> Result<FillHistory, VenueError> {
        Ok(self.read().await?.history(order))
    }

    async fn clear_exits(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }
}
