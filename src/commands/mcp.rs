//! `mcp`: one account over stdio, with the workers that see its orders through.

use std::{
    env,
    io::Write,
    path::{PathBuf, absolute},
    sync::Arc,
};

use anyhow::Result;
use jiff::{SignedDuration, tz::TimeZone};
use lastword_engine::{
    commands::CandleAccount,
    records::{Account, Connection},
    service::Service,
    settings::CostSettings,
    workers::{Duties, keep},
};
use lastword_files::describe_chain;
use lastword_gate::{
    ids::{AccountId, Symbol},
    names::Venue,
    units::Tick,
};
use lastword_mcp::{Desk, serve_stdio};
use lastword_options::SavedChain;
use lastword_research::replay::MarketHistory;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{
    candle_files::{OneMarket, Reading, symbol_in_name},
    chain_file::{ChainFile, note_implied_spot, ticker},
};
use crate::{home, input::any_case, render};

const LONGEST_TTL: SignedDuration = SignedDuration::from_hours(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: ChainFile,
    /// The underlying, for a chain that has several or names none
    #[arg(long, value_parser = ticker, requires = "chain")]
    ticker: Option<Symbol>,
    /// Trade on paper at this candle file's last close, with no service
    #[arg(long, value_name = "FILE", group = "saved_file")]
    candles: Option<PathBuf>,
    /// The candles' symbol [default: from the file's name]
    #[arg(long, requires = "candles")]
    symbol: Option<Symbol>,
    /// The candles' price step [default: 0.01 for stocks, else the prices' last place]
    #[arg(long, requires = "candles")]
    tick: Option<Tick>,
    /// Whose hours and costs the candles have: bybit, okx or alpaca [default: from the file's name, or bybit]
    #[arg(long, requires = "candles", value_parser = any_case::<Venue>)]
    venue: Option<Venue>,
    /// The zone of the candles' times, if they carry no offset [default: UTC]
    #[arg(long, value_name = "ZONE", requires = "candles", value_parser = TimeZone::get)]
    timezone: Option<TimeZone>,
    /// The account to trade [default: `paper-chains` with --chain, a paper one with --candles, or else `paper`]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// How long a proposal can be confirmed, such as 2s or 5m [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = ttl)]
    proposal_ttl: Option<SignedDuration>,
    /// Print what to paste into an MCP client's settings, and exit
    #[arg(long)]
    print_config: bool,
}

/// What the options name to trade on, read before any database is touched.
enum Saved {
    Chains(Vec<SavedChain>),
    Candles(PathBuf, Box<MarketHistory>),
    Nothing,
}

pub async fn run(args: Args) -> Result<()> {
    let settings = home::settings(None)?;
    let saved = args.read_file(&settings.costs)?;
    if args.print_config {
        return print_config(&args).await;
    }
    home::with_live(async |database| serve(home::service(database, settings), &args, saved).await).await
}

impl Args {
    fn read_file(&self, costs: &CostSettings) -> Result<Saved> {
        if !self.file.chain.is_empty() {
            let options = self.file.options(self.ticker.as_ref())?;
            let mut files = Vec::new();
            for path in &self.file.chain {
                let file = describe_chain(path, &options)?;
                note_implied_spot(path, file.spot, file.spot_source);
                files.push(SavedChain { path: absolute(path)?, ..file });
            }
            return Ok(Saved::Chains(files));
        }
        let Some(path) = &self.candles else { return Ok(Saved::Nothing) };
        let reading = Reading {
            venue: self.venue,
            timeframe: None,
            timezone: self.timezone.clone().unwrap_or(TimeZone::UTC),
            date_order: self.file.date_order,
            columns: self.file.columns.clone(),
        };
        let symbol = self.symbol.clone().map_or_else(|| symbol_in_name(path), Ok)?;
        let files = OneMarket { symbol, tick: self.tick, paths: vec![path.clone()], funding: Vec::new() };
        Ok(Saved::Candles(absolute(path)?, reading.history(files, costs)?.into()))
    }
}

async fn serve(mut service: Service, args: &Args, saved: Saved) -> Result<()> {
    service.proposal_ttl = args.proposal_ttl.unwrap_or(service.proposal_ttl);
    let account = chosen_account(&service, args, saved).await?;
    service.resume_trading(&account).await?;
    let account = service.with_latest_chains(&account).await?;
    let desk = Desk { service: Arc::new(service), account };
    let options = desk.options_if_any()?;
    eprintln!("lastword: serving account {} over stdio", desk.account.id);

    // Whatever an earlier process left half done is finished before any new request sees it.
    if let Some(options) = &options {
        options.work().await;
    }
    let stop = CancellationToken::new();
    let session = async {
        serve_stdio(desk.clone()).await;
        stop.cancel();
    };
    let workers = keep(desk.service.clone(), Duties::Account(desk.account.id.clone()), stop.clone());
    tokio::join!(session, workers);
    if let Some(options) = options.filter(|_| desk.account.settings.connection.venue() != Venue::Paper) {
        options.see_orders_out().await;
    }
    Ok(())
}

async fn chosen_account(service: &Service, args: &Args, saved: Saved) -> Result<Account> {
    let name = args.account.clone();
    Ok(match saved {
        Saved::Chains(files) => service.chain_account(name, &files).await?,
        Saved::Candles(path, history) => {
            let MarketHistory { market, candles, infers_tick, .. } = *history;
            service.candle_account(CandleAccount { name, path: &path, market, candles: &candles, infers_tick }).await?
        }
        Saved::Nothing => match name {
            Some(name) => service.account(&name).await?,
            None => service.default_paper_account().await?,
        },
    })
}

/// Prints a client's settings. It starts the server from a folder and an environment of its own, so every path is made
/// absolute.
async fn print_config(args: &Args) -> Result<()> {
    let mut server = json!({"command": env::current_exe()?, "args": command_line(args)?});
    if let Some(folder) = home::chosen_folder() {
        server["env"]["LASTWORD_HOME"] = json!(absolute(folder)?);
    }
    if args.file.chain.is_empty()
        && args.candles.is_none()
        && let Some(name) = &args.account
        && let Connection::Venue(link) = home::account(name).await?.settings.connection
    {
        for variable in [link.key_env, link.secret_env].into_iter().chain(link.passphrase_env) {
            server["env"][variable] = "FILL IN".into();
        }
    }
    let mut out = render::stdout();
    writeln!(out, "{:#}", json!({"mcpServers": {"lastword": server}}))?;
    Ok(out.flush()?)
}

/// The arguments that would start this same server.
fn command_line(args: &Args) -> Result<Vec<String>> {
    let ChainFile { chain, spot, as_of, date_order, columns } = &args.file;
    let options = [
        ("--ticker", args.ticker.as_ref().map(Symbol::to_string)),
        ("--spot", spot.map(|spot| spot.to_string())),
        ("--as-of", as_of.clone()),
        ("--date-order", date_order.map(|order| order.to_string())),
        ("--candles", args.candles.as_ref().map(absolute).transpose()?.map(|path| path.display().to_string())),
        ("--symbol", args.symbol.as_ref().map(Symbol::to_string)),
        ("--tick", args.tick.map(|tick| tick.to_string())),
        ("--venue", args.venue.map(|venue| venue.to_string())),
        ("--timezone", args.timezone.as_ref().and_then(TimeZone::iana_name).map(str::to_owned)),
        ("--account", args.account.as_ref().map(AccountId::to_string)),
        ("--proposal-ttl", args.proposal_ttl.map(|ttl| ttl.to_string())),
    ];
    let mut line = vec!["mcp".to_owned()];
    for path in chain {
        line.extend(["--chain".to_owned(), absolute(path)?.display().to_string()]);
    }
    for (name, value) in options {
        if let Some(value) = value {
            line.extend([name.to_owned(), value]);
        }
    }
    line.extend(columns.iter().flat_map(|choice| ["--column".to_owned(), choice.to_string()]));
    Ok(line)
}

fn ttl(text: &str) -> Result<SignedDuration, &'static str> {
    let ttl = text.parse::<SignedDuration>().ok().filter(|ttl| ttl.is_positive() && *ttl <= LONGEST_TTL);
    ttl.ok_or("expected a time such as 2s or 5m, of at most 1h")
}
