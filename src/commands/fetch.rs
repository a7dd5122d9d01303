//! `fetch`: saving a venue's candles and funding rates for replay.

use std::{
    io::{self, Write},
    ops::Range,
    path::PathBuf,
};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use lastword_engine::{connect::Adapter, records::Connection};
use lastword_gate::{
    ids::{AccountId, MarketId, Symbol},
    names::Venue,
};
use lastword_market::Timeframe;
use lastword_research::fetch::{Fetch, FetchError, Fetched};
use lastword_venues::{BadCandle, BaseUrl, CandleSource, VenueError};
use lastword_views::{input::time, numbers::hours_or_days, words::printable};
use serde::Serialize;
use serde_json::json;

use super::candle_files::note_gaps;
use crate::{
    home,
    input::{Usage, any_case},
    progress::Progress,
    render,
};

const BAD_CANDLES_SHOWN: usize = 10;
const SURVIVORS: &str = "These are the most traded markets of the last 24 hours. The list leaves out those that \
                         died or faded, so a result on it is better than one could have had at the time.";

#[derive(clap::Args)]
pub struct Args {
    /// Such as bybit:ETHUSDT, okx:BTC-USDT-SWAP or alpaca:SPY. With --top, a venue alone
    #[arg(required = true, value_name = "VENUE:SYMBOL", value_parser = Wanted::typed)]
    markets: Vec<Wanted>,
    /// Take this many of the venue's USDT perpetuals, the most traded first
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    top: Option<u16>,
    /// 1m, 3m, 5m, 15m, 30m, 1h, 2h, 4h or 1d
    #[arg(long, default_value = "15m")]
    timeframe: Timeframe,
    /// A date or a time, in UTC unless it has an offset
    #[arg(long, value_name = "WHEN", value_parser = time)]
    since: Timestamp,
    /// [default: now]
    #[arg(long, value_name = "WHEN", value_parser = time)]
    until: Option<Timestamp>,
    /// The CSV file to write, or to add to; for several markets, their folder [default: VENUE-SYMBOL-TIMEFRAME.csv]
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,
    /// Use this account's host, and at Alpaca its keys
    /// [default: no key; for Alpaca, APCA_API_KEY_ID and APCA_API_SECRET_KEY]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// In place of the venue's host
    #[arg(long, value_name = "URL", conflicts_with = "account")]
    base_url: Option<BaseUrl>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
enum Wanted {
    Market(MarketId),
    MostTraded(Venue),
}

impl Wanted {
    fn typed(text: &str) -> Result<Wanted, String> {
        match any_case(text) {
            Ok(venue) => Ok(Wanted::MostTraded(venue)),
            Err(_) => MarketId::typed(text).map(Wanted::Market),
        }
    }

    fn venue(&self) -> Venue {
        match self {
            Wanted::Market(market) => market.venue,
            Wanted::MostTraded(venue) => *venue,
        }
    }
}

/// What one market's files now hold.
#[derive(Serialize)]
struct Saved {
    venue: Venue,
    symbol: Symbol,
    file: String,
    candles: usize,
    added: usize,
    from: Timestamp,
    to: Timestamp,
    gaps: usize,
    /// `None` for a stock.
    funding: Option<SavedFunding>,
}

#[derive(Serialize)]
struct SavedFunding {
    file: Option<String>,
    rates: usize,
    missing_hours: i64,
}

pub async fn run(args: Args) -> Result<()> {
    let span = args.since..args.until.unwrap_or(Timestamp::MAX).min(Timestamp::now());
    args.check(&span)?;
    let mut saved = Vec::new();
    let mut failures = Vec::new();
    for venue in args.venues() {
        let source = args.adapter(venue).await?.candles;
        for market in args.markets_at(venue, source.as_ref()).await? {
            match args.fetch(&market, &span, source.as_ref()).await {
                Ok(files) => saved.push(files),
                Err(error) if !args.is_for_several() => return Err(error),
                Err(error) if is_outage(&error) => return Err(error.context(format!("stopped at {market}"))),
                Err(error) => failures.push(format!("{market}: {error:#}")),
            }
        }
    }
    args.report(&saved)?;
    if !failures.is_empty() {
        bail!("not every market was saved: {}", failures.join("; "));
    }
    Ok(())
}

/// The next market would only meet it too.
fn is_outage(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref().and_then(FetchError::at_venue), Some(VenueError::Unknown(_)))
}

impl Args {
    fn check(&self, span: &Range<Timestamp>) -> Result<(), Usage> {
        let names_a_venue_alone = self.markets.iter().any(|wanted| matches!(wanted, Wanted::MostTraded(_)));
        let out_ends_with =
            |wanted: &str| self.out.as_ref().and_then(|out| out.extension()).is_some_and(|it| it == wanted);
        let cause = if span.is_empty() {
            "--since must be before --until, and in the past"
        } else if names_a_venue_alone && self.top.is_none() {
            "name a market as VENUE:SYMBOL, such as bybit:ETHUSDT, or add --top N"
        } else if !names_a_venue_alone && self.top.is_some() {
            "--top needs a venue alone, as in `fetch bybit --top 10`"
        } else if out_ends_with("gz") {
            "--out is plain CSV, so that it can be added to"
        } else if out_ends_with("csv") && self.is_for_several() {
            "for several markets, --out is a folder"
        } else if self.venues().len() > 1 && (self.base_url.is_some() || self.account.is_some()) {
            "--base-url and --account are for one venue; fetch each venue's markets on their own"
        } else {
            return Ok(());
        };
        Err(Usage(cause.into()))
    }

    fn is_for_several(&self) -> bool {
        self.markets.len() > 1 || self.top.is_some()
    }

    fn venues(&self) -> Vec<Venue> {
        let mut venues = Vec::new();
        for venue in self.markets.iter().map(Wanted::venue) {
            if !venues.contains(&venue) {
                venues.push(venue);
            }
        }
        venues
    }

    /// Each once, however it was spelled.
    async fn markets_at(&self, venue: Venue, source: &dyn CandleSource) -> Result<Vec<MarketId>> {
        let mut markets = Vec::<MarketId>::new();
        for wanted in self.markets.iter().filter(|wanted| wanted.venue() == venue) {
            let symbols = match wanted {
                Wanted::Market(market) => vec![market.symbol.clone()],
                Wanted::MostTraded(_) => source.most_traded(self.top.unwrap_or_default().into()).await?,
            };
            for symbol in symbols {
                if markets.iter().all(|earlier| earlier.symbol.canonical() != symbol.canonical()) {
                    markets.push(MarketId { venue, symbol });
                }
            }
        }
        Ok(markets)
    }

    fn path(&self, MarketId { venue, symbol }: &MarketId) -> Result<PathBuf> {
        let name = format!("{venue}-{}-{}.csv", symbol.canonical().replace(['/', ':'], ""), self.timeframe);
        match &self.out {
            None => Ok(name.into()),
            Some(file) if !self.is_for_several() && !file.is_dir() => Ok(file.clone()),
            Some(folder) => {
                std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
                Ok(folder.join(name))
            }
        }
    }

    async fn fetch(&self, market: &MarketId, span: &Range<Timestamp>, source: &dyn CandleSource) -> Result<Saved> {
        let MarketId { venue, symbol } = market;
        let timeframe = self.timeframe;
        let path = self.path(market)?;
        let candles_to = |time: Timestamp| {
            usize::try_from(time.duration_since(span.start).as_secs() / timeframe.duration().as_secs()).unwrap_or(0)
        };
        let progress = Progress::new(format!("Fetching {symbol}"), Some(candles_to(span.end)));
        let fetch = Fetch { venue: *venue, symbol, timeframe, span: span.clone(), path: &path };
        let fetched = fetch.run(source, |time| progress.set(candles_to(time))).await;
        drop(progress);

        let Fetched { series, added, bad, funding } = fetched?;
        note_bad_candles(&bad);
        let series = series.with_context(|| {
            format!("{venue} has no {timeframe} candles for {symbol} in that time; check the symbol")
        })?;
        let file = path.to_string_lossy().into_owned();
        // A stock's nights and weekends are no news.
        if venue.capabilities().is_always_open {
            note_gaps(&printable(&file), &series);
        }
        let candles = series.candles.len();
        Ok(Saved {
            venue: *venue,
            symbol: symbol.clone(),
            file,
            candles,
            added,
            from: series.candles[0].open_time,
            to: series.candles[candles - 1].close_time(timeframe),
            gaps: series.gaps().count(),
            funding: funding.map(|funding| SavedFunding {
                file: funding.path.map(|path| path.to_string_lossy().into_owned()),
                rates: funding.rates,
                missing_hours: funding.missing.as_hours(),
            }),
        })
    }

    fn report(&self, saved: &[Saved]) -> io::Result<()> {
        let notes = Vec::from_iter(self.top.map(|_| SURVIVORS));
        let json = match saved {
            [] => return Ok(()),
            [only] if !self.is_for_several() => json!(only),
            _ => json!({"markets": saved, "notes": notes}),
        };
        render::report(self.json, &json, |out| {
            saved.iter().try_for_each(|files| files.describe(out))?;
            notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
            let files = Vec::from_iter(saved.iter().map(|files| printable(&files.file))).join(" ");
            match saved {
                [Saved { venue, symbol, .. }] => {
                    writeln!(out, "Next: lastword replay {files} --venue {venue} --symbol {symbol}")
                }
                _ => writeln!(out, "Next: lastword replay {files}"),
            }
        })
    }

    async fn adapter(&self, venue: Venue) -> Result<Adapter> {
        let link = match &self.account {
            Some(name) => match home::account(name).await?.settings.connection {
                Connection::Venue(link) if link.venue == venue => Some(link),
                _ => bail!(Usage(format!("account {name} is not at {venue}"))),
            },
            None => None,
        };
        Adapter::for_data(venue, link.as_ref(), self.base_url.clone(), &Default::default(), home::variable)
            .context("cannot reach this venue's data")
    }
}

impl Saved {
    fn describe(&self, out: &mut impl Write) -> io::Result<()> {
        let Saved { candles, from, to, added, .. } = self;
        writeln!(out, "{} has {candles} candles from {from} to {to}, {added} of them new.", printable(&self.file))?;
        let Some(SavedFunding { file, rates, missing_hours }) = &self.funding else { return Ok(()) };
        if let Some(file) = file {
            writeln!(out, "{} has {rates} funding rates.", printable(file))?;
        }
        if *missing_hours > 0 {
            let time = hours_or_days(*missing_hours);
            writeln!(
                out,
                "{} has no funding rates for {time} of that; a replay charges the constant there.",
                self.venue
            )?;
        }
        Ok(())
    }
}

fn note_bad_candles(bad: &[BadCandle]) {
    if !bad.is_empty() {
        eprintln!("note: candles that cannot be true, and are left out: {}", bad.len());
    }
    for candle in bad.iter().take(BAD_CANDLES_SHOWN) {
        eprintln!("  {}", printable(&candle.to_string()));
    }
    if bad.len() > BAD_CANDLES_SHOWN {
        eprintln!("  and {} more", bad.len() - BAD_CANDLES_SHOWN);
    }
}
