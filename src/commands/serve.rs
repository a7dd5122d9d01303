use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, Result, bail};
use futures::future::join_all;
use lastword_engine::{
    readings::Address,
    service::Service,
    settings::Settings,
    workers::{Duties, keep},
};
use lastword_gate::{ids::MarketId, names::Venue};
use lastword_store::{CredentialKind, DataKind};
use secrecy::ExposeSecret;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::{
    home,
    http::{self, App},
    notify,
};

/// The one user of a database that is only browsed.
const VIEWER: &str = "viewer";

#[derive(clap::Args)]
pub struct Args {
    /// [default: 127.0.0.1:8484]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// Such as bybit:ETHUSDT; repeat it for more. With no account for it, it trades on paper [default: the settings' markets]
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
        return home::with_existing(Some(path), async |store| {
            if store.purpose() == DataKind::Live {
                bail!("{} holds live data; serve it by setting LASTWORD_HOME to its folder", path.display());
            }
            browse(home::service(store, Settings { service: settings.service, ..Settings::default() }), false).await
        })
        .await;
    }
    let named = if args.markets.is_empty() { std::mem::take(&mut settings.markets) } else { args.markets };
    settings.markets = named
        .iter()
        .enumerate()
        .filter(|(at, market)| !named[..*at].contains(market))
        .map(|(_, market)| market.clone())
        .collect();
    home::with_live(async |store| serve(home::service(store, settings).with_agents()?).await).await
}

async fn serve(service: Service) -> Result<()> {
    let (stop, listener) = (stop_on_signal()?, listen(&service).await?);
    let app = App::new(Arc::new(service), listener.local_addr()?, true);
    let (service, store) = (&app.service, &app.service.store);
    if let Some(market) = service.prepare_markets().await? {
        eprintln!("No account trades {market}, so the account `paper` will, on the venue's public data.");
    }
    let messengers = notify::jobs(&app)?;
    store.put_reading("", &Address(app.address.clone())).await?;
    println!("lastword is serving {}", app.address);
    if store.users().await?.is_empty() {
        let link = app.users().issue_link(CredentialKind::SetUpLink, None).await?;
        println!("Make the first user, who is an admin, at this one-time link:");
        println!("{}", app.set_up_link(&link));
    }
    let workers = keep(service.clone(), Duties::Serve(messengers), stop.clone());
    let requests = async {
        // Until then there is no health to report, and callers wait in the listener's queue.
        stop.run_until_cancelled(service.first_pulse()).await;
        http::serve(app.clone(), listener, stop.clone()).await
    };
    tokio::join!(requests, workers);
    see_orders_out(service).await?;
    tracing::info!("stopped; stops and targets stay at the venues");
    Ok(())
}

/// For a replay or the demo: no worker runs, and a one-time link signs in.
pub async fn browse(service: Service, may_change: bool) -> Result<()> {
    let (stop, listener) = (stop_on_signal()?, listen(&service).await?);
    let app = App::new(Arc::new(service), listener.local_addr()?, may_change);
    let users = app.users();
    let viewer = match users.find(VIEWER).await {
        Ok(viewer) => viewer,
        Err(_) => users.add(VIEWER, true, None, None).await?,
    };
    let link = users.issue_link(CredentialKind::SignInLink, Some(&viewer.name)).await?;
    println!("Open this one-time link, and stop with Ctrl-C:");
    println!("{}/sign-in?token={}", app.address, link.secret.expose_secret());
    http::serve(app.clone(), listener, stop).await;
    Ok(())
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

/// A real order is not left resting with nobody to cancel it.
async fn see_orders_out(service: &Service) -> Result<()> {
    let (busy, accounts) = (service.store.accounts_with_condors().await?, service.store.accounts().await?);
    let real = accounts
        .iter()
        .filter(|account| busy.contains(&account.id) && account.settings.connection.venue() != Venue::Paper);
    let desks: Vec<_> = real.filter_map(|account| service.options_desk(account).ok()).collect();
    join_all(desks.iter().map(|desk| desk.see_orders_out())).await;
    Ok(())
}

fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    #[cfg(unix)]
    for kind in [tokio::signal::unix::SignalKind::terminate(), tokio::signal::unix::SignalKind::interrupt()] {
        let (mut signal, stop) = (tokio::signal::unix::signal(kind)?, stop.clone());
        tokio::spawn(async move { signal.recv().await.map(|()| stop.cancel()) });
    }
    #[cfg(windows)]
    {
        let (mut signal, stop) = (tokio::signal::windows::ctrl_c()?, stop.clone());
        tokio::spawn(async move { signal.recv().await.map(|()| stop.cancel()) });
    }
    Ok(stop)
}
