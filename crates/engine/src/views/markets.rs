//! The watched markets, for any process on the database. Each market's worker publishes an outlook at every close.

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{
    account::Quote,
    ids::MarketId,
    names::Venue,
    proposal::{Refusal, RefusalCode},
    wrapper::clipped,
};
use lastword_market::{
    Timeframe,
    levels::LevelType,
    outside::names_symbol,
    setup::{ClosedBar, LivePoi, NamedLevel, Outlook},
};
use lastword_store::{Account, Connection, Reading, Store, StoreError};
use serde::{Deserialize, Serialize};

use crate::{leases::Lease, readings::TIME_TO_RECORD_A_CANDLE, service::Service};

/// What is stored for each market, under its id. A saved market's is under its account's name.
#[derive(Serialize, Deserialize)]
pub(crate) struct PublishedMarket {
    pub outlook: Outlook,
    /// The venues whose accounts trade on it.
    pub followed_by: Vec<Venue>,
}

impl Reading for PublishedMarket {
    const KIND: &'static str = "outlook";
}

/// A market whose outlook is current. Only [`Service::market`] and [`Service::markets`] make one.
#[non_exhaustive]
pub struct CurrentMarket {
    pub outlook: Outlook,
    /// The latest price that the service has read, which is no older than the latest close.
    pub last_price: Quote,
    /// Whether it trades now. A stock that does not is shown as of its last close.
    pub is_open: bool,
    /// Whether it is a file's, and stands still at that file's last close.
    pub is_saved: bool,
}

/// A market that a service has watched, and how it stands now.
pub struct ListedMarket {
    pub id: MarketId,
    /// Or else why it cannot be shown.
    pub current: Result<CurrentMarket, Refusal>,
}

/// A market as it was last published, however long ago. It is for a person, who is told how old it is.
pub struct ShownMarket {
    pub outlook: Outlook,
    /// The latest price that the service has read, which is no older than the latest close.
    pub last_price: Quote,
    /// Whether a later candle should have come by now.
    pub is_behind: bool,
}

/// Which levels to give. What it does not name can be anything.
#[derive(Default)]
pub struct LevelFilter {
    pub level_type: Option<LevelType>,
    pub timeframe: Option<Timeframe>,
}

impl CurrentMarket {
    /// Nearest the last price first. Refused for a timeframe that the market does not chart.
    pub fn levels(&self, filter: &LevelFilter) -> Result<Vec<&NamedLevel>, Refusal> {
        if let Some(timeframe) = filter.timeframe {
            self.bars(timeframe)?;
        }
        let mut levels = Vec::from_iter(&self.outlook.levels);
        levels.retain(|level| filter.level_type.is_none_or(|wanted| wanted == level.level_type));
        levels.retain(|level| filter.timeframe.is_none_or(|wanted| wanted == level.timeframe));
        levels.sort_by_key(|level| level.price.distance_to(self.last_price.price));
        Ok(levels)
    }

    /// Nearest the last price first.
    pub fn pois(&self) -> Vec<&LivePoi> {
        let mut pois = Vec::from_iter(&self.outlook.pois);
        pois.sort_by_key(|poi| poi.distance_from(self.last_price.price));
        pois
    }

    /// The latest closed bars, oldest first. Refused for a timeframe that the market does not chart.
    pub fn bars(&self, timeframe: Timeframe) -> Result<&[ClosedBar], Refusal> {
        let Outlook { bars, market, .. } = &self.outlook;
        bars.get(&timeframe).map(Vec::as_slice).ok_or_else(|| {
            let charted = Vec::from_iter(bars.keys().map(Timeframe::to_string));
            let next_step = format!("Use one of {}.", charted.join(", "));
            RefusalCode::InvalidArgument.because(format!("{} has no {timeframe} chart", market.symbol), next_step)
        })
    }
}

impl Service {
    /// The markets that an account can trade and that some node is watching.
    pub async fn markets(&self, account: &Account) -> Result<Vec<ListedMarket>, StoreError> {
        let mut listed = Vec::new();
        for outlook in self.outlooks_for(account).await? {
            let id = outlook.market.clone();
            if account.settings.connection.is_candle_file() {
                let last_price = outlook.last_close();
                let saved = CurrentMarket { outlook, last_price, is_open: true, is_saved: true };
                listed.push(ListedMarket { id, current: Ok(saved) });
            } else if self.store.lease_is_held(&Lease::Market(id.clone()).to_string(), self.now()).await? {
                listed.push(ListedMarket { id, current: self.if_current(outlook).await });
            }
        }
        Ok(listed)
    }

    /// One of them, by its symbol as people write it. One that is unwatched or stale is refused.
    pub async fn market(&self, account: &Account, symbol: &str) -> Result<CurrentMarket, Refusal> {
        let mut markets = self.markets(account).await?;
        match markets.iter().position(|market| names_symbol(symbol, &market.id.symbol)) {
            Some(place) => markets.swap_remove(place).current,
            None => Err(not_watched(symbol, &markets)),
        }
    }

    /// `None` until the market has warmed up.
    pub async fn shown_market(&self, id: &MarketId) -> Result<Option<ShownMarket>, StoreError> {
        let Some(PublishedMarket { outlook, .. }) = self.store.reading(&id.to_string()).await? else { return Ok(None) };
        Ok(Some(ShownMarket {
            last_price: self.last_price_since_close(&outlook).await?,
            is_behind: self.is_live() && is_behind(&outlook, self.now()),
            outlook,
        }))
    }

    async fn last_price_since_close(&self, outlook: &Outlook) -> Result<Quote, StoreError> {
        let at_close = outlook.last_close();
        let mark = self.prices.of(&outlook.market.symbol).await?;
        let later = mark.filter(|mark| mark.venue == outlook.market.venue && mark.quote.at > at_close.at);
        Ok(later.map_or(at_close, |mark| mark.quote))
    }

    /// Stores a market's outlook, for [`Service::markets`] in every process.
    pub(crate) async fn publish_market(&self, outlook: Outlook) -> Result<(), StoreError> {
        let mut followed_by = vec![Venue::Bybit, Venue::Okx, Venue::Alpaca, Venue::Paper];
        followed_by.retain(|venue| self.follows(*venue, &outlook.market));
        let subject = outlook.market.to_string();
        // One that a power cut loses is made again from the candles.
        self.store.without_waiting_for_disk().put_reading(&subject, &PublishedMarket { outlook, followed_by }).await
    }

    async fn outlooks_for(&self, account: &Account) -> Result<Vec<Outlook>, StoreError> {
        let connection = &account.settings.connection;
        let published = match connection {
            Connection::ChainFile { .. } => Vec::new(),
            Connection::CandleFile(_) => Vec::from_iter(self.store.reading(&saved_for(account)).await?),
            Connection::Paper | Connection::Venue(_) => {
                let mut published = self.store.readings::<PublishedMarket>().await?;
                published.retain(|market| market.followed_by.contains(&connection.venue()));
                published
            }
        };
        Ok(published.into_iter().map(|market| market.outlook).collect())
    }

    async fn if_current(&self, outlook: Outlook) -> Result<CurrentMarket, Refusal> {
        let now = self.now();
        let market = &outlook.market;
        if is_behind(&outlook, now) {
            let cause = format!("{market} has fallen behind: its last candle closed at {}", outlook.closed_at);
            return Err(RefusalCode::Stale.because(cause, "Try again later; `lastword status` says why."));
        }
        let last_price = self.last_price_since_close(&outlook).await?;
        Ok(CurrentMarket { is_open: market.venue.is_open_at(now), is_saved: false, last_price, outlook })
    }
}

/// Leaves a replayed market's last outlook for the dashboard. No account can trade on it.
pub async fn publish_replayed_market(store: &Store, outlook: Outlook) -> Result<(), StoreError> {
    store.put_reading(&outlook.market.to_string(), &PublishedMarket { outlook, followed_by: Vec::new() }).await
}

/// The subject of the reading that holds an account's saved market. No market's id looks like it.
pub(crate) fn saved_for(account: &Account) -> String {
    format!("saved for {}", account.id)
}

/// Whether a later candle should have been published by now. The hours in which a stock does not trade do not count.
fn is_behind(outlook: &Outlook, now: Timestamp) -> bool {
    /// No market stays shut for as long.
    const WEEK: SignedDuration = SignedDuration::from_hours(7 * 24);
    const HOUR: SignedDuration = SignedDuration::from_hours(1);

    // A candle that traded by this time has closed, and has had time to be recorded.
    let due = now - outlook.timeframe.duration() - TIME_TO_RECORD_A_CANDLE;
    let unseen = due.duration_since(outlook.closed_at).min(WEEK);
    let mut hours = (0..=unseen.as_hours()).map(|hour| outlook.closed_at + HOUR * hour as i32);
    unseen.is_positive() && hours.any(|from| outlook.market.venue.is_open_during(from..due.min(from + HOUR)))
}

fn not_watched(symbol: &str, watched: &[ListedMarket]) -> Refusal {
    let symbol = clipped(symbol, 60);
    if watched.is_empty() {
        let cause = format!("no running service is watching `{symbol}`, or any market that this account can trade");
        let next_step = "Ask the owner to start `lastword serve`, and wait for it to warm up.";
        return RefusalCode::Unavailable.because(cause, next_step);
    }
    let symbols = Vec::from_iter(watched.iter().map(|market| market.id.symbol.as_str()));
    let cause = format!("`{symbol}` is not a watched market that this account can trade, or is still warming up");
    RefusalCode::InvalidArgument.because(cause, format!("Use one of {}.", symbols.join(", ")))
}
