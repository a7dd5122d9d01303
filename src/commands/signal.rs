//! `signal`: one signal of the owner's, for the running service to act on.

use std::{io::Write, time::Duration};

use anyhow::{Context, Result, bail};
use lastword_engine::{
    records::{Account, SignalStatus, StoredSignal},
    service::Service,
    signals::RawSignal,
};
use lastword_gate::ids::{AccountId, SourceName};
use lastword_views::{json::SignalView, words::printable};
use tokio::time::{Instant, sleep};

use crate::{home, input::Usage, render};

const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Args {
    /// A watched market, such as ETHUSDT
    symbol: String,
    /// long, short or flat
    side: String,
    /// A limit [default: at market]
    #[arg(long, value_name = "PRICE")]
    entry: Option<String>,
    /// [default: from the market's levels]
    #[arg(long, value_name = "PRICE")]
    stop_loss: Option<String>,
    /// [default: from the market's levels]
    #[arg(long, value_name = "PRICE")]
    take_profit: Option<String>,
    /// [default: the only one]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Whose idea it is. `flat` ends only what its own source has [default: manual]
    #[arg(long)]
    source: Option<String>,
    /// The same id from one source is one signal [default: each command is a signal of its own]
    #[arg(long)]
    id: Option<String>,
    #[arg(long)]
    note: Option<String>,
    /// How long to wait to hear what became of it
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    wait: u16,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let settings = home::settings(None)?;
    let signal =
        home::with_existing_live(async |database| send(&home::service(database, settings), &args).await).await?;
    if args.json {
        render::report(true, &SignalView::of(&signal), |_| Ok(()))?;
    }
    if let Some(refusal) = &signal.refusal {
        bail!("the signal was refused: {refusal}");
    }
    if !args.json {
        let mut out = render::stdout();
        writeln!(out, "{}: {}", printable(&signal.to_string()), outcome(&signal))?;
        out.flush()?;
    }
    Ok(())
}

async fn send(service: &Service, args: &Args) -> Result<StoredSignal> {
    let account = choose_account(service, args.account.as_ref()).await?;
    let sent = RawSignal {
        symbol: Some(args.symbol.clone()),
        side: Some(args.side.clone()),
        entry: args.entry.clone(),
        stop_loss: args.stop_loss.clone(),
        take_profit: args.take_profit.clone(),
        id: Some(args.id.clone().unwrap_or_else(|| service.clock.new_id().to_string())),
        source: args.source.clone(),
        time: None,
        note: args.note.clone(),
    };
    let received = service.receive_signal(&account, Ok(sent), &SourceName::of_people(), &home::owner()).await?;
    if received.is_repeat && received.signal.request.is_some() {
        eprintln!("note: this signal came before, and nothing more is done about it");
    }

    let deadline = Instant::now() + Duration::from_secs(args.wait.into());
    let mut signal = received.signal;
    loop {
        signal = service.signal(std::slice::from_ref(&account), &signal.id).await?.context("the signal is gone")?;
        if signal.status != SignalStatus::Pending || Instant::now() >= deadline {
            return Ok(signal);
        }
        sleep(LOOK_EVERY).await;
    }
}

async fn choose_account(service: &Service, named: Option<&AccountId>) -> Result<Account> {
    if let Some(name) = named {
        return Ok(service.account(name).await?);
    }
    let mut accounts = service.accounts().await?;
    match accounts.len() {
        0 => bail!("there is no account yet; `lastword serve --market bybit:ETHUSDT` makes a paper one"),
        1 => Ok(accounts.remove(0)),
        _ => {
            let names = Vec::from_iter(accounts.iter().map(|account| account.id.as_str())).join(", ");
            bail!(Usage(format!("say which account with --account: {names}")))
        }
    }
}

fn outcome(signal: &StoredSignal) -> String {
    let id = &signal.id;
    match signal.status {
        SignalStatus::Pending => format!("stored as {id}, and not decided yet. `lastword status` follows it."),
        SignalStatus::Ordered => format!("ordered. `lastword timeline {id}` follows it."),
        SignalStatus::Proposed => "proposed. `lastword approve` lists it.".into(),
        SignalStatus::Applied => {
            "whatever that source has in the symbol is being ended. `lastword status` follows it.".into()
        }
        SignalStatus::Refused => "refused.".into(),
    }
}
