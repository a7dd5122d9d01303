use std::{env, io::Write, path::absolute, sync::Arc};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use lastword_engine::{
    accounts, connect,
    workers::{Duties, keep},
};
use lastword_gate::{
    ids::{AccountId, Symbol},
    names::Venue,
};
use lastword_options::Chain;
use lastword_store::{Account, Connection, Store};
use rmcp::ServiceExt;
use serde_json::json;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::chain_file::{ChainFile, ticker};
use crate::{
    home,
    mcp::{Desk, Server},
    render,
};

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
    home::with_live(async |store| serve(store, &args, chain).await).await
}

async fn serve(store: &Store, args: &Args, chain: Option<Chain>) -> Result<()> {
    let (account, mut service) = (account(store, args, chain).await?, home::service(store, Default::default()));
    service.proposal_ttl = args.proposal_ttl.unwrap_or(service.proposal_ttl);
    let desk = Desk::of(&service, &account)?;
    eprintln!("lastword: serving account {} over stdio", account.id);

    // Whatever an earlier process left half done is finished before any new request sees it.
    desk.options.work().await;
    let (server, stop) = (Server { desk: Some(desk.clone()), calls: TaskTracker::new() }, CancellationToken::new());
    let session = async {
        // A client that leaves before its first request is no fault of ours.
        match server.clone().serve(rmcp::transport::stdio()).await {
            Ok(session) => drop(session.waiting().await),
            Err(error) => tracing::warn!("no session began: {error}"),
        }
        server.calls.close();
        server.calls.wait().await;
        stop.cancel();
    };
    tokio::join!(session, keep(Arc::new(service), Duties::Condors(account.id.clone()), stop.clone()));
    if account.settings.connection.venue() != Venue::Paper {
        desk.options.see_orders_out().await;
    }
    Ok(())
}

async fn account(store: &Store, args: &Args, chain: Option<Chain>) -> Result<Account> {
    Ok(match (args.file.chain.as_ref().zip(chain), &args.account) {
        (Some((path, chain)), name) => {
            accounts::on_chain(store, name.clone(), (&absolute(path)?, &chain), args.file.date_order, Timestamp::now())
                .await?
        }
        (None, Some(name)) => store.account(name).await?,
        (None, None) => accounts::default_paper(store).await?,
    })
}

/// A client starts the server from a folder and an environment of its own, so every path is made absolute.
async fn print_config(args: &Args) -> Result<()> {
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
    let given = options.into_iter().filter_map(|(name, value)| Some([name.to_owned(), value?])).flatten();
    let words: Vec<_> = ["mcp".to_owned()].into_iter().chain(given).collect();
    let mut server = json!({"command": env::current_exe()?, "args": words});
    if let Some(folder) = home::chosen_folder() {
        server["env"]["LASTWORD_HOME"] = json!(absolute(folder)?);
    }
    if let Some(name) = args.account.as_ref().filter(|_| chain.is_none()) {
        let account = home::with_live(async |store| Ok(store.account(name).await?)).await?;
        if let Connection::Venue(link) = account.settings.connection {
            if link.venue != Venue::Alpaca {
                return Err(connect::ConnectError::NoOptions(name.clone()).into());
            }
            [link.key_env, link.secret_env].iter().for_each(|variable| server["env"][variable] = "FILL IN".into());
        }
    }
    let mut out = render::stdout();
    writeln!(out, "{:#}", json!({"mcpServers": {"lastword": server}}))?;
    Ok(out.flush()?)
}

fn ttl(text: &str) -> Result<SignedDuration, &'static str> {
    let ttl = text.parse::<SignedDuration>().ok().filter(|ttl| ttl.is_positive() && *ttl <= LONGEST_TTL);
    ttl.ok_or("expected a time such as 2s or 5m, of at most 1h")
}
