//! `condors scan`: the best condors or spreads in some chains.

use std::io::Write;

use anyhow::{Context, Result, anyhow};
use clap::builder::RangedI64ValueParser;
use jiff::Timestamp;
use lastword_engine::{
    options::{Scan, SearchRequest, calendar_in},
    settings::Settings,
};
use lastword_files::read_chain;
use lastword_gate::{
    ids::{AccountId, SearchId, Symbol},
    options::{Funds, RiskProfile, new_york_date},
};
use lastword_options::{Candidate, Chain, search::MAX_RESULTS};
use lastword_venues::{paper::PaperOptions, simulated};
use lastword_views::words::no_match;
use serde_json::json;

use super::search::{SearchArgs, flag};
use crate::{
    commands::chain_file::{ChainFile, note_implied_spot, ticker},
    home, render,
};

#[derive(clap::Args)]
pub struct Args {
    /// With --account, its broker's chain. With --chain, the underlying to pick. On its own, a simulated chain
    #[arg(value_name = "TICKER", value_parser = ticker, value_delimiter = ',', required_unless_present = "chain")]
    tickers: Vec<Symbol>,
    #[command(flatten)]
    file: ChainFile,
    /// Search with this account's quotes, within its limits
    #[arg(long, value_name = "NAME", conflicts_with = "chain")]
    account: Option<AccountId>,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = top_parser())]
    top: u16,
    /// After the best, only results that differ in expiry, delta or width [default: on, unless --unfiltered]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    varied: Option<bool>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: SearchArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let criteria = args.search.criteria()?;
    let request =
        |ticker: &Symbol| SearchRequest { ticker: ticker.clone(), criteria, top: args.top.into(), varied: args.varied };
    let scan = match (&args.account, args.tickers.split_first()) {
        (Some(account), Some((first, others))) => scan_for_account(account, &request(first), others).await?,
        _ => scan_chains(&chains(&args)?, request)?,
    };
    scan.notes.iter().for_each(|note| eprintln!("note: {note}"));

    let Some(why) = &scan.no_match else {
        let json = json!({"candidates": scan.results});
        return Ok(render::report(args.json, &json, |out| render::condors(out, &scan))?);
    };
    let message = no_match(why, flag);
    if args.json {
        eprintln!("{message}");
    }
    let json = json!({"candidates": [], "no_match": {"filter": why.filter, "message": message}});
    Ok(render::report(args.json, &json, |out| writeln!(out, "{message}"))?)
}

/// The files' chains, or else a simulated one for each ticker.
fn chains(args: &Args) -> Result<Vec<Chain>> {
    if args.file.chain.is_empty() {
        let simulate = |ticker| simulated::chain(ticker, Timestamp::now());
        let chains: Option<_> = args.tickers.iter().map(simulate).collect();
        let chains = chains.context("that is not a ticker; for a file, pass --chain")?;
        eprintln!("note: these quotes are SIMULATED; pass --chain FILE or --account NAME for real ones");
        return Ok(chains);
    }
    let picked = if args.tickers.is_empty() { vec![None] } else { args.tickers.iter().map(Some).collect() };
    let mut chains = Vec::new();
    for ticker in picked {
        let options = args.file.options(ticker)?;
        for path in &args.file.chain {
            let chain = read_chain(path, &options)?;
            note_implied_spot(path, chain.spot, chain.spot_source);
            chains.push(chain);
        }
    }
    Ok(chains)
}

/// Searches with no account: `max_qty` is for a new paper one, and no limit narrows the search.
fn scan_chains(chains: &[Chain], request: impl Fn(&Symbol) -> SearchRequest) -> Result<Scan<Candidate>> {
    let headroom = RiskProfile::default().headroom(&Funds::paper(PaperOptions::STARTING_CASH), &[], None);
    let mut scans = Vec::new();
    for chain in chains {
        chain.require_quotes().map_err(|refusal| anyhow!("{}. {}", refusal.cause, refusal.next_step))?;
        let calendar = calendar_in(home::events_file().as_deref(), &chain.ticker, new_york_date(chain.as_of))?;
        let request = request(&chain.ticker);
        let id = SearchId::new(format!("{} {} {}", chain.ticker, chain.as_of, json!(request.criteria.query(None))));
        scans.push((chain.ticker.clone(), Scan::run(id, chain, &request, headroom, calendar)));
    }
    chains.first().and_then(|first| Scan::merged(scans, &request(&first.ticker))).context("there is no chain to search")
}

async fn scan_for_account(name: &AccountId, request: &SearchRequest, others: &[Symbol]) -> Result<Scan<Candidate>> {
    home::with_service(Settings::default(), async |service| {
        let desk = service.latest_options_desk(&service.account(name).await?).await?;
        Ok(desk.find_across(request, others, None).await?)
    })
    .await
}

fn top_parser() -> RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..=MAX_RESULTS as i64)
}
