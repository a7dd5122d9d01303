//! `mcp`: the options desk over stdio, with the workers that see its orders through.

use std::{env, io::Write, path::absolute, sync::Arc};

use anyhow::Result;
use jiff::SignedDuration;
use lastword_engine::{
    commands::ChainAccount,
    connect::ConnectError,
    records::{Account, Connection},
    service::Service,
    settings::Settings,
    workers::{Duties, keep},
};
use lastword_gate::{
    ids::{AccountId, Symbol},
    names::Venue,
};
use lastword_mcp::{Desk, serve_stdio};
use lastword_options::Chain;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::chain_file::{ChainFile, ticker};
use crate::{home, render};

const LONGEST_TTL: SignedDuration = SignedDuration::from_hours(1);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    file: ChainFile,
    /// The underlying, for a chain that has several or names none
    #[arg(long, value_parser = ticker, requires = "chain")]
    ticker: Option<Symbol>,
    /// The account to trade [default: a paper account, on --chain or else on simulated quotes]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// How long a proposal can be confirmed, such as 2s or 5m [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = ttl)]
    proposal_ttl: Option<SignedDuration>,
    /// Print what to paste into an MCP client's settings, and exit
    #[arg(long)]
    print_config: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let chain = args.file.read(args.ticker.as_ref())?;
    if args.print_config {
        return print_config(&args).await;
    }
    home::with_live(async |database| serve(home::service(database, Settings::default()), &args, chain).await).await
}

async fn serve(mut service: Service, args: &Args, chain: Option<Chain>) -> Result<()> {
    service.proposal_ttl = args.proposal_ttl.unwrap_or(service.proposal_ttl);
    let account = chosen_account(&service, args, chain).await?;
    let desk = Desk::of(&service, &account)?;
    eprintln!("lastword: serving account {} over stdio", account.id);

    // Whatever an earlier process left half done is finished before any new request sees it.
    desk.options.work().await;
    let stop = CancellationToken::new();
    let session = async {
        serve_stdio(desk.clone()).await;
        stop.cancel();
    };
    let workers = keep(Arc::new(service), Duties::Condors(account.id.clone()), stop.clone());
    tokio::join!(session, workers);
    if account.settings.connection.venue() != Venue::Paper {
        desk.options.see_orders_out().await;
    }
    Ok(())
}

async fn chosen_account(service: &Service, args: &Args, chain: Option<Chain>) -> Result<Account> {
    if let Some((path, chain)) = args.file.chain.as_ref().zip(chain.as_ref()) {
        let path = absolute(path)?;
        let wanted = ChainAccount { name: args.account.clone(), path: &path, chain, date_order: args.file.date_order };
        return Ok(service.chain_account(wanted).await?);
    }
    Ok(match &args.account {
        Some(name) => service.account(name).await?,
        None => service.default_paper_account().await?,
    })
}

/// Prints a client's settings. It starts the server from a folder and an environment of its own, so every path is made
/// absolute.
async fn print_config(args: &Args) -> Result<()> {
    let mut server = json!({"command": env::current_exe()?, "args": command_line(args)?});
    if let Some(folder) = home::chosen_folder() {
        server["env"]["LASTWORD_HOME"] = json!(absolute(folder)?);
    }
    if args.file.chain.is_none()
        && let Some(name) = &args.account
        && let Connection::Venue(link) = home::account(name).await?.settings.connection
    {
        if link.venue != Venue::Alpaca {
            return Err(ConnectError::NoOptions(name.clone()).into());
        }
        for variable in [link.key_env, link.secret_env] {
            server["env"][variable] = "FILL IN".into();
        }
    }
    let mut out = render::stdout();
    writeln!(out, "{:#}", json!({"mcpServers": {"lastword": server}}))?;
    Ok(out.flush()?)
}

/// The arguments that would start this same server.
fn command_line(args: &Args) -> Result<Vec<String>> {
    let ChainFile { chain, spot, as_of, date_order } = &args.file;
    let options = [
        ("--chain", chain.as_ref().map(absolute).transpose()?.map(|path| path.display().to_string())),
        ("--ticker", args.ticker.as_ref().map(Symbol::to_string)),
        ("--spot", spot.map(|spot| spot.to_string())),
        ("--as-of", as_of.clone()),
        ("--date-order", date_order.map(|order| order.to_string())),
        ("--account", args.account.as_ref().map(AccountId::to_string)),
        ("--proposal-ttl", args.proposal_ttl.map(|ttl| ttl.to_string())),
    ];
    let mut line = vec!["mcp".to_owned()];
    for (name, value) in options {
        if let Some(value) = value {
            line.extend([name.to_owned(), value]);
        }
    }
    Ok(line)
}

fn ttl(text: &str) -> Result<SignedDuration, &'static str> {
    let ttl = text.parse::<SignedDuration>().ok().filter(|ttl| ttl.is_positive() && *ttl <= LONGEST_TTL);
    ttl.ok_or("expected a time such as 2s or 5m, of at most 1h")
}
