//! `serve`: the workers, and every door that a running service has.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use lastword_engine::{
    records::{CredentialKind, DataKind},
    service::Service,
    settings::Settings,
    workers::{Duties, keep},
};
use lastword_gate::ids::MarketId;
use lastword_http::App;
use secrecy::ExposeSecret;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::home;
use crate::interrupt::stop_on_signal;

/// The one user of a database that is only browsed.
const VIEWER: &str = "viewer";

#[derive(clap::Args)]
pub struct Args {
    /// [default: 127.0.0.1:8484]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Such as bybit:ETHUSDT; repeat it for more. With no account for it, it trades on paper
    /// [default: the settings' markets]
    #[arg(long = "market", value_name = "VENUE:SYMBOL", value_parser = MarketId::typed, num_args = 1..)]
    markets: Vec<MarketId>,
    /// Browse a replay's database instead. It never trades
    #[arg(long, value_name = "PATH", conflicts_with = "markets")]
    db: Option<PathBuf>,
    /// Settings to use in place of the home folder's lastword.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(args: Args) -> Result<()> {
    let mut settings = home::settings(args.config.as_deref())?;
    settings.service.listen = args.listen.unwrap_or(settings.service.listen);
    if let Some(path) = &args.db {
        return browse_replay(path, Settings { service: settings.service, ..Settings::default() }).await;
    }
    settings.markets = without_repeats(if args.markets.is_empty() { settings.markets } else { args.markets });
    home::with_live(async |database| serve(home::service(database, settings).with_agents()?).await).await
}

async fn serve(service: Service) -> Result<()> {
    let stop = stop_on_signal()?;
    let listener = listen(&service).await?;
    let service = Arc::new(service);
    let app = App::new(service.clone(), listener.local_addr()?, true);
    if let Some(market) = service.prepare_markets().await? {
        eprintln!("No account trades {market}, so the account `paper` will, on the venue's public data.");
    }
    let messengers = lastword_notify::jobs(&service, &app.address, &app.tasks)?;
    service.announce_address(&app.address).await?;
    println!("lastword is serving {}", app.address);
    if service.users().all().await?.is_empty() {
        let link = service.users().issue_link(CredentialKind::SetUpLink, None).await?;
        println!("Make the first user, who is an admin, at this one-time link:");
        println!("{}", app.set_up_link(&link));
    }
    let workers = keep(service.clone(), Duties::Serve(messengers), stop.clone());
    let requests = async {
        // Until then there is no health to report, and callers wait in the listener's queue.
        stop.run_until_cancelled(service.first_pulse()).await;
        open_doors(app, listener, stop.clone()).await
    };
    tokio::join!(requests, workers);
    service.see_condor_orders_out().await?;
    tracing::info!("stopped; stops and targets stay at the venues");
    Ok(())
}

async fn browse_replay(path: &Path, settings: Settings) -> Result<()> {
    home::with_existing(Some(path), async |database| {
        if database.kind() == DataKind::Live {
            bail!("{} holds live data; serve it by setting LASTWORD_HOME to its folder", path.display());
        }
        browse(home::service(database, settings), false).await
    })
    .await
}

/// Serves a replay or the demo: no worker runs, and a one-time link signs in.
pub async fn browse(service: Service, may_change: bool) -> Result<()> {
    let stop = stop_on_signal()?;
    let listener = listen(&service).await?;
    let app = App::new(Arc::new(service), listener.local_addr()?, may_change);
    let users = app.users();
    let viewer = match users.find(VIEWER).await {
        Ok(viewer) => viewer,
        Err(_) => users.add(VIEWER, true, None, None).await?,
    };
    let link = users.issue_link(CredentialKind::SignInLink, Some(&viewer.name)).await?;
    println!("Open this one-time link, and stop with Ctrl-C:");
    println!("{}/sign-in?token={}", app.address, link.secret.expose_secret());
    open_doors(app, listener, stop).await;
    Ok(())
}

/// Serves the API, webhooks, MCP and the dashboard until `stop`.
async fn open_doors(app: App, listener: TcpListener, stop: CancellationToken) {
    let doors = lastword_api::router()
        .merge(lastword_hooks::router())
        .merge(lastword_mcp::router())
        .merge(lastword_pages::router());
    lastword_http::serve(app, doors, lastword_pages::style(), listener, stop).await;
}

/// Each market once. The order is kept, since it decides which venue's prices an account follows.
fn without_repeats(markets: Vec<MarketId>) -> Vec<MarketId> {
    let mut distinct = Vec::new();
    for market in markets {
        if !distinct.contains(&market) {
            distinct.push(market);
        }
    }
    distinct
}

async fn listen(service: &Service) -> Result<TcpListener> {
    let settings = &service.settings.service;
    if !settings.listen.ip().is_loopback() && settings.public_url.is_none() {
        tracing::warn!(
            "{} is plain HTTP, open to the network; put an HTTPS proxy in front and set public_url",
            settings.listen
        );
    }
    TcpListener::bind(settings.listen)
        .await
        .with_context(|| format!("cannot listen on {}; choose another --listen", settings.listen))
}
