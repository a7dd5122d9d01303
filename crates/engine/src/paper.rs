//! The paper venue for a live service. Its ledger is in the database, so it survives a restart and is the same on every node.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError},
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::{Balance, Instrument, Quote},
    costs::Costs,
    fills::History,
    ids::{AccountId, OrderId, Symbol},
    names::Venue,
    order::EntryOrder,
    risk::ApprovedOrder,
    units::{Money, Qty},
};
use lastword_market::{Candle, Timeframe};
use lastword_store::{Store, StoreError};
use lastword_venues::{
    Broker, Guarded, Holding, OrderReport, VenueError,
    paper::{Ledger, Mark, PaperBroker},
};

use crate::{clock::Clock, readings::LastPrice};

/// Past this, another node may have taken the market over, and have a newer price.
const OWN_PRICE_LASTS: SignedDuration = SignedDuration::from_secs(10);

/// The latest price of each symbol that paper accounts trade.
pub struct Prices {
    store: Store,
    clock: Arc<dyn Clock>,
    own: Mutex<BTreeMap<Symbol, (Mark, Timestamp)>>,
}

impl Prices {
    pub fn new(store: Store, clock: Arc<dyn Clock>) -> Prices {
        Prices { store, clock, own: Mutex::default() }
    }

    pub async fn publish(&self, symbol: &Symbol, mark: Mark) -> Result<(), StoreError> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner).insert(symbol.clone(), (mark, self.clock.now()));
        self.store.put_reading(symbol.as_str(), &LastPrice(mark)).await
    }

    pub async fn of(&self, symbol: &Symbol) -> Result<Option<Mark>, StoreError> {
        let own = self.own.lock().unwrap_or_else(PoisonError::into_inner).get(symbol).copied();
        match own.filter(|(_, at)| self.clock.now().duration_since(*at) <= OWN_PRICE_LASTS) {
            Some((mark, _)) => Ok(Some(mark)),
            None => Ok(self.store.reading(symbol.as_str()).await?.map(|LastPrice(mark)| mark)),
        }
    }
}

pub struct StoredPaper {
    account: AccountId,
    starting_cash: Money,
    prices: Arc<Prices>,
    /// Saves this process's markets from racing each other. Between processes, the ledger's revision decides.
    turn: tokio::sync::Mutex<()>,
}

/// The ledger as one call found it.
struct Opened {
    broker: PaperBroker,
    revision: i64,
}

impl StoredPaper {
    pub fn new(account: AccountId, starting_cash: Money, prices: Arc<Prices>) -> StoredPaper {
        StoredPaper { account, starting_cash, prices, turn: Default::default() }
    }

    /// The time from which its orders in `symbol` still need candles.
    pub async fn awaits(&self, symbol: &Symbol) -> Result<Option<Timestamp>, VenueError> {
        let opened = self.open(None).await?;
        Ok(opened.broker.ledger().awaited().filter(|(held, _)| *held == symbol).map(|(_, since)| since).min())
    }

    pub async fn show(&self, symbol: &Symbol, minutes: &[Candle], costs: &Costs) -> Result<(), VenueError> {
        let _turn = self.turn.lock().await;
        let opened = self.open(None).await?;
        // Read after the ledger, so that every order in it is one that this list has had the chance to hold.
        let live = self.prices.store.live_orders(&self.account).await.map_err(unknown)?;
        {
            let mut ledger = opened.broker.ledger();
            minutes.iter().for_each(|minute| ledger.on_candle(symbol, minute, minute.close_time(Timeframe::M1), costs));
            ledger.keep_finished(|id| live.iter().any(|live| live.order.id == *id));
        }
        self.save(opened).await
    }

    async fn open(&self, symbol: Option<&Symbol>) -> Result<Opened, VenueError> {
        let stored = self.prices.store.paper_ledger(&self.account).await.map_err(unknown)?;
        let (mut ledger, revision) = stored.unwrap_or_else(|| (Ledger::new(self.starting_cash), 0));
        let symbols: Vec<_> = ledger.awaited().map(|(held, _)| held).chain(symbol).cloned().collect();
        for symbol in symbols {
            self.prices.of(&symbol).await.map_err(unknown)?.into_iter().for_each(|mark| ledger.mark(&symbol, mark));
        }
        Ok(Opened { broker: ledger.into(), revision })
    }

    async fn save(&self, Opened { broker, revision }: Opened) -> Result<(), VenueError> {
        let ledger = broker.ledger().clone();
        match self.prices.store.save_paper_ledger(&self.account, &ledger, revision).await.map_err(unknown)? {
            true => Ok(()),
            false => Err(VenueError::Unknown("the paper ledger was changed by another process".into())),
        }
    }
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
        self.open(None).await?.broker.balance().await
    }

    async fn market(&self, symbol: &Symbol) -> Result<(Instrument, Quote), VenueError> {
        let mut ledger = Ledger::new(Money::ZERO);
        self.prices.of(symbol).await.map_err(unknown)?.into_iter().for_each(|mark| ledger.mark(symbol, mark));
        PaperBroker::from(ledger).market(symbol).await
    }

    async fn holdings(&self) -> Result<Vec<Holding>, VenueError> {
        self.open(None).await?.broker.holdings().await
    }

    async fn prepare(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }

    async fn place(&self, order: ApprovedOrder) -> Result<(), VenueError> {
        let _turn = self.turn.lock().await;
        let opened = self.open(Some(&order.order().symbol)).await?;
        opened.broker.place(order).await?;
        self.save(opened).await
    }

    async fn look_up(&self, symbol: &Symbol, id: &OrderId) -> Result<Option<OrderReport>, VenueError> {
        self.open(None).await?.broker.look_up(symbol, id).await
    }

    async fn cancel(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let _turn = self.turn.lock().await;
        let opened = self.open(None).await?;
        opened.broker.cancel(order).await?;
        self.save(opened).await
    }

    async fn position(&self, order: &EntryOrder) -> Result<Option<Guarded>, VenueError> {
        self.open(None).await?.broker.position(order).await
    }

    async fn protect(&self, order: &EntryOrder) -> Result<(), VenueError> {
        let _turn = self.turn.lock().await;
        let opened = self.open(None).await?;
        opened.broker.protect(order).await?;
        self.save(opened).await
    }

    async fn close(&self, order: &EntryOrder, qty: Qty, id: &OrderId) -> Result<(), VenueError> {
        let _turn = self.turn.lock().await;
        let opened = self.open(None).await?;
        opened.broker.close(order, qty, id).await?;
        self.save(opened).await
    }

    async fn history(&self, order: &EntryOrder, since: Timestamp) -> Result<History, VenueError> {
        self.open(None).await?.broker.history(order, since).await
    }

    async fn clear_exits(&self, _: &EntryOrder) -> Result<(), VenueError> {
        Ok(())
    }
}
