//! `condors scan`: the best iron condors in one chain.

use std::io::Write;

use anyhow::{Context, Result, anyhow};
use clap::builder::RangedI64ValueParser;
use jiff::Timestamp;
use lastword_engine::{
    options::{Scan, SearchRequest},
    settings::Settings,
};
use lastword_gate::{
    ids::{AccountId, SearchId, Symbol},
    options::{Funds, RiskProfile},
};
use lastword_options::{Candidate, Chain, search::MAX_RESULTS};
use lastword_venues::{paper::PaperOptions, simulated};
use lastword_views::words::no_match;
use serde_json::json;

use super::search::{SearchArgs, flag};
use crate::{
    commands::chain_file::{ChainFile, ticker},
    home, render,
};

#[derive(clap::Args)]
pub struct Args {
    /// With --account, its broker's chain. With --chain, the underlying to pick. On its own, a simulated chain
    #[arg(value_parser = ticker, required_unless_present = "chain")]
    ticker: Option<Symbol>,
    #[command(flatten)]
    file: ChainFile,
    /// Search with this account's quotes, within its limits
    #[arg(long, value_name = "NAME", conflicts_with = "chain")]
    account: Option<AccountId>,
    /// How many to show
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = top_parser())]
    top: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    search: SearchArgs,
}

pub async fn run(args: Args) -> Result<()> {
    let request = args.search.request(args.top.into())?;
    let scan = if let Some(chain) = args.file.read(args.ticker.as_ref())? {
        scan(&chain, &request(chain.ticker.clone()))?
    } else if let Some((ticker, account)) = args.ticker.clone().zip(args.account.as_ref()) {
        scan_for_account(account, &request(ticker)).await?
    } else {
        let chain = args.ticker.and_then(|ticker| simulated::chain(&ticker, Timestamp::now()));
        let chain = chain.context("that is not a ticker; for a file, pass --chain")?;
        eprintln!("note: these quotes are SIMULATED; pass --chain FILE or --account NAME for real ones");
        scan(&chain, &request(chain.ticker.clone()))?
    };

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

/// Searches a chain with no account: `max_qty` is for a new paper one, and no limit narrows the search.
fn scan(chain: &Chain, request: &SearchRequest) -> Result<Scan<Candidate>> {
    chain.require_quotes().map_err(|refusal| anyhow!("{}. {}", refusal.cause, refusal.next_step))?;
    let headroom = RiskProfile::default().headroom(&Funds::paper(PaperOptions::STARTING_CASH), &[], None);
    let query = request.query(None);
    let id = SearchId::new(format!("{} {} {}", chain.ticker, chain.as_of, json!(query)));
    Ok(Scan::run(id, chain, query, request.top, &headroom))
}

async fn scan_for_account(name: &AccountId, request: &SearchRequest) -> Result<Scan<Candidate>> {
    home::with_service(Settings::default(), async |service| {
        let desk = service.options_desk(&service.account(name).await?)?;
        Ok(desk.find(request, None).await?)
    })
    .await
}

fn top_parser() -> RangedI64ValueParser<u16> {
    clap::value_parser!(u16).range(1..=MAX_RESULTS as i64)
}
