//! A paper account on one candle file, whose market stands still at that file's last close.

use std::path::Path;

use jiff::tz::Offset;
use lastword_gate::{account::Limits, ids::AccountId, names::Venue};
use lastword_market::{
    Candle, InferredTick, Market,
    setup::{Outlook, Scanner},
};
use lastword_store::{Account, CandleFile, Connection};

use crate::{
    accounts::AccountError,
    service::Service,
    views::{PublishedMarket, saved_for},
};

/// The account that is wanted for a file.
pub struct CandleAccount<'a> {
    /// `None` names it after the symbol and the last close.
    pub name: Option<AccountId>,
    pub path: &'a Path,
    pub market: Market,
    pub candles: &'a [Candle],
    /// Whether the market's tick is only a guess from the whole file, which its latest prices overrule.
    pub infers_tick: bool,
}

impl Service {
    /// Finds the file's levels, and gives its account, which is added if it is not there.
    pub async fn candle_account(&self, wanted: CandleAccount<'_>) -> Result<Account, AccountError> {
        let mut outlook = self.outlook_of(&wanted)?;
        // No service watches a market of the paper venue, so no live candle reaches its orders, and it never shuts.
        outlook.market.venue = Venue::Paper;
        let file = CandleFile {
            path: wanted.path.to_owned(),
            symbol: outlook.market.symbol.clone(),
            closed_at: outlook.closed_at,
            close: outlook.close,
            tick: outlook.tick,
            costs: outlook.costs,
        };
        let id = wanted.name.map_or_else(|| default_name(&file).parse(), Ok)?;
        let mut fresh = Account::paper(id.clone(), Limits::default());
        fresh.settings.connection = Connection::CandleFile(file.clone());
        self.store.add_account(&fresh).await?;

        let take_its_terms = |account: &mut Account| {
            if matches!(&account.settings.connection, Connection::CandleFile(known) if known.ends_as(&file)) {
                account.settings.connection = fresh.settings.connection.clone();
            }
        };
        let account = self.store.change_account(&id, take_its_terms).await?;
        if account.settings.connection != fresh.settings.connection {
            return Err(AccountError::Invalid(format!(
                "account {id} does not trade {} at this file's last close; choose another --account",
                file.symbol
            )));
        }
        self.store.put_reading(&saved_for(&account), &PublishedMarket { outlook, followed_by: Vec::new() }).await?;
        Ok(account)
    }

    fn outlook_of(&self, file: &CandleAccount) -> Result<Outlook, AccountError> {
        let levels = self.settings.levels();
        let mut scanner = Scanner::new(file.market.clone(), levels, self.settings.setups.clone());
        let mut inferred_tick = file.infers_tick.then(|| InferredTick::new(levels.memory));
        for candle in file.candles {
            let closed_at = candle.close_time(file.market.timeframe);
            if let Some(inferred) = &mut inferred_tick {
                scanner.set_tick(inferred.push(candle, closed_at));
            }
            let signal = scanner.push(candle).map_err(|error| AccountError::Invalid(error.to_string()))?;
            if let Some(signal) = signal {
                scanner.conclude(&signal, None, closed_at);
            }
        }
        scanner.outlook().ok_or_else(|| AccountError::Invalid("the file has no candles".into()))
    }
}

/// Such as `paper-ethusdt-20240601-1200`.
fn default_name(file: &CandleFile) -> String {
    let closed = Offset::UTC.to_datetime(file.closed_at).strftime("%Y%m%d-%H%M");
    format!("paper-{:.20}-{closed}", file.symbol.as_str().to_lowercase())
}
