use std::io::Write;

use anyhow::{Context, Result, anyhow, bail};
use jiff::Timestamp;
use lastword_engine::options::{Scan, SearchRequest};
use lastword_gate::{
    ids::{AccountId, SearchId, Symbol},
    options::{Funds, NetCredit, PerShare, RiskProfile, Usd},
};
use lastword_options::{
    Assumptions, Candidate, Chain,
    search::{Filters, MAX_RESULTS, RankBy},
};
use lastword_venues::{paper::PaperOptions, simulated};
use serde_json::json;

use super::{
    Usage,
    chain_file::{ChainFile, ticker},
};
use crate::{home, mcp, render};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Search every valid iron condor in a chain, and print the best
    Scan(Args),
}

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
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..=MAX_RESULTS as i64))]
    top: u16,
    /// return_on_risk or expected_value [default: return_on_risk]
    #[arg(long, value_name = "FIGURE")]
    rank_by: Option<RankBy>,
    /// The volatility that expected value assumes, such as 0.15 [default: each expiry's at-the-money implied]
    #[arg(long, value_parser = volatility)]
    volatility: Option<f64>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (inclusive)")]
struct FilterArgs {
    /// Drop the default filters, leaving only those named
    #[arg(long)]
    unfiltered: bool,
    /// Calendar days from the quote date [default: 30]
    #[arg(long, value_name = "DAYS")]
    min_dte: Option<u16>,
    /// [default: 45]
    #[arg(long, value_name = "DAYS")]
    max_dte: Option<u16>,
    /// Of each short leg, without its sign [default: 0.10]
    #[arg(long, value_name = "DELTA")]
    min_delta: Option<f64>,
    /// [default: 0.25]
    #[arg(long, value_name = "DELTA")]
    max_delta: Option<f64>,
    /// Each short strike's distance from spot
    #[arg(long, value_name = "PERCENT")]
    min_otm: Option<f64>,
    /// Of each wing
    #[arg(long, value_name = "POINTS")]
    max_width: Option<PerShare>,
    /// On by default; --equal-wings=false turns it off
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    equal_wings: Option<bool>,
    /// At the natural price, a share [default: 0.50]
    #[arg(long, value_name = "PRICE")]
    min_credit: Option<NetCredit>,
    /// For one condor
    #[arg(long, value_name = "USD")]
    max_loss: Option<Usd>,
    /// Probability of profit, from 0 to 1
    #[arg(long, value_name = "CHANCE")]
    min_pop: Option<f64>,
    /// Of every leg
    #[arg(long, value_name = "N")]
    min_open_interest: Option<u64>,
}

pub async fn run(Command::Scan(args): Command) -> Result<()> {
    let FilterArgs {
        unfiltered,
        min_dte,
        max_dte,
        min_delta,
        max_delta,
        min_otm,
        max_width,
        equal_wings,
        min_credit,
        max_loss,
        min_pop,
        min_open_interest,
    } = args.filters;
    let filters = Filters {
        min_dte,
        max_dte,
        min_delta,
        max_delta,
        min_otm,
        max_width,
        equal_wings,
        min_credit,
        max_loss,
        min_pop,
        min_open_interest,
        ..Filters::default()
    };
    if let Some((filter, why)) = filters.fault() {
        bail!(Usage(format!("{} {why}", flag(&filter.to_string()))));
    }
    let request = |ticker| SearchRequest {
        ticker,
        filters,
        unfiltered,
        rank_by: args.rank_by,
        volatility: args.volatility,
        top: args.top.into(),
    };
    let scan = match (args.file.read(args.ticker.as_ref())?, args.ticker.clone(), &args.account) {
        (Some(chain), ..) => scan(&chain, &request(chain.ticker.clone()))?,
        (None, Some(ticker), Some(account)) => scan_for_account(account, &request(ticker)).await?,
        (None, ticker, _) => {
            let chain = ticker
                .and_then(|ticker| simulated::chain(&ticker, Timestamp::now()))
                .context("that is not a ticker; for a file, pass --chain")?;
            eprintln!("note: these quotes are SIMULATED; pass --chain FILE or --account NAME for real ones");
            scan(&chain, &request(chain.ticker.clone()))?
        }
    };

    let no_match = scan.no_match.as_ref().map(|why| (why.filter, mcp::no_match(why, flag)));
    let mut out = render::stdout();
    match (args.json, no_match) {
        (true, None) => render::json_line(&mut out, &json!({"candidates": scan.results}))?,
        (true, Some((filter, message))) => {
            eprintln!("{message}");
            render::json_line(
                &mut out,
                &json!({"candidates": [], "no_match": {"filter": filter, "message": message}}),
            )?;
        }
        (false, None) => render::condors(&mut out, &scan)?,
        (false, Some((_, message))) => writeln!(out, "{message}")?,
    }
    Ok(out.flush()?)
}

/// With no account, `max_qty` is for a new paper one, and no limit narrows the search.
fn scan(chain: &Chain, request: &SearchRequest) -> Result<Scan<Candidate>> {
    chain.require_quotes().map_err(|refusal| anyhow!("{}. {}", refusal.cause, refusal.next_step))?;
    let headroom = RiskProfile::default().headroom(&Funds::paper(PaperOptions::STARTING_CASH), &[], None);
    let query = request.query(None);
    let id = SearchId::new(format!("{} {} {}", chain.ticker, chain.as_of, json!(query)));
    Ok(Scan::run(id, chain, query, request.top, &headroom))
}

async fn scan_for_account(name: &AccountId, request: &SearchRequest) -> Result<Scan<Candidate>> {
    home::with_live(async |store| {
        let desk = home::service(store, Default::default()).options_desk(&store.account(name).await?)?;
        Ok(desk.find(request, None).await?)
    })
    .await
}

fn flag(filter: &str) -> String {
    if filter == "account_limits" { "the account's limits".into() } else { format!("--{}", filter.replace('_', "-")) }
}

fn volatility(text: &str) -> Result<f64, &'static str> {
    Assumptions::check_volatility(text.parse().unwrap_or(f64::NAN))
}
