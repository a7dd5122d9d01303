use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use lastword_engine::{connect::Adapter, fetch::Fetch};
use lastword_gate::{
    ids::{AccountId, Symbol},
    names::Venue,
};
use lastword_market::Timeframe;
use lastword_store::{Connection, VenueLink};
use lastword_venues::{Access, BaseUrl, files::TimeOptions};

use super::Usage;
use crate::{home, progress::Progress, render};

#[derive(clap::Args)]
pub struct Args {
    /// Such as bybit:ETHUSDT, okx:BTC-USDT-SWAP or alpaca:SPY
    #[arg(value_name = "VENUE:SYMBOL", value_parser = market)]
    market: (Venue, Symbol),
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
    /// Use this account's keys and hosts [default: no key; for Alpaca, APCA_API_KEY_ID and APCA_API_SECRET_KEY]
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
    let ((venue, symbol), timeframe) = (&args.market, args.timeframe);
    let span = args.since..args.until.unwrap_or(Timestamp::MAX).min(Timestamp::now());
    let name = || format!("{venue}-{}-{timeframe}.csv", symbol.canonical().replace(['/', ':'], "")).into();
    let path = args.out.clone().unwrap_or_else(name);
    if span.is_empty() || path.extension().is_some_and(|extension| extension == "gz") {
        bail!(Usage(
            if span.is_empty() {
                "--since must be before --until, and in the past"
            } else {
                "--out is plain CSV, so that it can be added to"
            }
            .into()
        ));
    }
    let adapter = adapter(&args).await?;

    let candles_to = |time: Timestamp| {
        usize::try_from(time.duration_since(span.start).as_secs() / timeframe.duration().as_secs()).unwrap_or(0)
    };
    let progress = Progress::new("Fetching candles", Some(candles_to(span.end)));
    let fetched = Fetch { symbol, timeframe, span: span.clone(), path: &path }
        .run(adapter.candles.as_ref(), |time| progress.set(candles_to(time)))
        .await;
    drop(progress);
    let fetched = fetched?;
    let (total, mut out) = (fetched.already_there + fetched.added, render::stdout());
    if total == 0 {
        bail!("{venue} has no {timeframe} candles for {symbol} in that time; check the symbol");
    }
    if args.json {
        render::json_line(
            &mut out,
            &serde_json::json!({"file": path.to_string_lossy(), "candles": total, "added": fetched.added}),
        )?;
    } else {
        writeln!(
            out,
            "{} has {total} candles, {} of them new.",
            render::printable(&path.to_string_lossy()),
            fetched.added
        )?;
    }
    Ok(out.flush()?)
}

async fn adapter(args: &Args) -> Result<Adapter> {
    let (venue, base_url) = (args.market.0, args.base_url.clone());
    let link = match &args.account {
        Some(name) => {
            let store = home::open_live().await?;
            let account = store.account(name).await;
            store.close().await;
            match account?.settings.connection {
                Connection::Venue(link) if link.venue == venue => link,
                _ => bail!(Usage(format!("account {name} is not at {venue}"))),
            }
        }
        None if venue == Venue::Alpaca => {
            let (key_env, secret_env) = ("APCA_API_KEY_ID".into(), "APCA_API_SECRET_KEY".into());
            VenueLink {
                venue,
                key_env,
                secret_env,
                passphrase_env: None,
                is_live: false,
                base_url: base_url.map(|url| url.to_string()),
            }
        }
        // The real market's candles, which a demo environment may not have.
        None => return Ok(Adapter::new(venue, Access { keys: None, is_live: true, base_url })?),
    };
    Adapter::for_account(&link, home::variable).context("this venue's data needs a key")
}

fn market(text: &str) -> Result<(Venue, Symbol), String> {
    let (venue, symbol) = text.split_once(':').ok_or("expected VENUE:SYMBOL, such as bybit:ETHUSDT")?;
    let venue = venue
        .to_lowercase()
        .parse()
        .ok()
        .filter(|venue| *venue != Venue::Paper)
        .ok_or("the venue is bybit, okx or alpaca")?;
    Ok((venue, symbol.to_uppercase().parse().map_err(|error| format!("{error}"))?))
}

fn time(text: &str) -> Result<Timestamp, String> {
    TimeOptions::default()
        .time(text)
        .and_then(|time| if time.as_second() < 0 { Err("expected a time since 1970".into()) } else { Ok(time) })
}
