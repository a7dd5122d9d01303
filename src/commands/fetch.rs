//! `fetch`: saving a venue's candles for replay.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use lastword_engine::{connect::Adapter, records::Connection};
use lastword_gate::ids::{AccountId, MarketId};
use lastword_market::Timeframe;
use lastword_research::fetch::{Fetch, Fetched};
use lastword_venues::{BadCandle, BaseUrl};
use lastword_views::{input::time, words::printable};
use serde_json::json;

use super::candle_files::note_gaps;
use crate::{home, input::Usage, progress::Progress, render};

const BAD_CANDLES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Such as bybit:ETHUSDT, okx:BTC-USDT-SWAP or alpaca:SPY
    #[arg(value_name = "VENUE:SYMBOL", value_parser = MarketId::typed)]
    market: MarketId,
    /// 1m, 3m, 5m, 15m, 30m, 1h, 2h, 4h or 1d
    #[arg(long, default_value = "15m")]
    timeframe: Timeframe,
    /// A date or a time, in UTC unless it has an offset
    #[arg(long, value_name = "WHEN", value_parser = time)]
    since: Timestamp,
    /// [default: now]
    #[arg(long, value_name = "WHEN", value_parser = time)]
    until: Option<Timestamp>,
    /// The CSV file to write, or to add to [default: VENUE-SYMBOL-TIMEFRAME.csv]
    #[arg(long, value_name = "FILE")]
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

pub async fn run(args: Args) -> Result<()> {
    let MarketId { venue, symbol } = &args.market;
    let timeframe = args.timeframe;
    let span = args.since..args.until.unwrap_or(Timestamp::MAX).min(Timestamp::now());
    let name = || format!("{venue}-{}-{timeframe}.csv", symbol.canonical().replace(['/', ':'], "")).into();
    let path = args.out.clone().unwrap_or_else(name);
    if span.is_empty() {
        bail!(Usage("--since must be before --until, and in the past".into()));
    }
    if path.extension().is_some_and(|extension| extension == "gz") {
        bail!(Usage("--out is plain CSV, so that it can be added to".into()));
    }
    let adapter = adapter(&args).await?;

    let candles_to = |time: Timestamp| {
        usize::try_from(time.duration_since(span.start).as_secs() / timeframe.duration().as_secs()).unwrap_or(0)
    };
    let progress = Progress::new("Fetching candles", Some(candles_to(span.end)));
    let fetched = Fetch { venue: args.market.venue, symbol, timeframe, span: span.clone(), path: &path }
        .run(adapter.candles.as_ref(), |time| progress.set(candles_to(time)))
        .await;
    drop(progress);
    let Fetched { series, added, bad } = fetched?;
    note_bad_candles(&bad);
    let series = series
        .with_context(|| format!("{venue} has no {timeframe} candles for {symbol} in that time; check the symbol"))?;
    let name = printable(&path.to_string_lossy());
    let total = series.candles.len();
    let from = series.candles[0].open_time;
    let to = series.candles[total - 1].close_time(timeframe);
    // A stock's nights and weekends are no news.
    if venue.capabilities().is_always_open {
        note_gaps(&name, &series);
    }
    let mut out = render::stdout();
    if args.json {
        let summary = json!({
            "file": path.to_string_lossy(),
            "candles": total,
            "added": added,
            "from": from,
            "to": to,
            "gaps": series.gaps().count(),
        });
        render::json_line(&mut out, &summary)?;
    } else {
        writeln!(out, "{name} has {total} candles from {from} to {to}, {added} of them new.")?;
        writeln!(out, "Next: lastword replay {name} --venue {venue} --symbol {symbol}")?;
    }
    Ok(out.flush()?)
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

async fn adapter(args: &Args) -> Result<Adapter> {
    let venue = args.market.venue;
    let link = match &args.account {
        Some(name) => match home::account(name).await?.settings.connection {
            Connection::Venue(link) if link.venue == venue => Some(link),
            _ => bail!(Usage(format!("account {name} is not at {venue}"))),
        },
        None => None,
    };
    Adapter::for_data(venue, link.as_ref(), args.base_url.clone(), &Default::default(), home::variable)
        .context("cannot reach this venue's data")
}
