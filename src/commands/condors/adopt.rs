//! `condors adopt`: taking over whole structures that are already at the broker.

use std::io::{self, Write};

use anyhow::{Result, bail};
use lastword_engine::{
    options::{Adopted, Adoption, AdoptionRequest},
    records::Account,
    service::Service,
    settings::Settings,
};
use lastword_gate::{
    ids::{AccountId, Symbol},
    names::Venue,
    options::{Contract, NetCredit},
};
use serde_json::{Value, json};

use crate::{commands::chain_file::ticker, home, input::Usage, render};

#[derive(clap::Args)]
pub struct Args {
    /// Only this underlying's [default: every whole structure]
    #[arg(value_parser = ticker)]
    ticker: Option<Symbol>,
    /// [default: the one account that trades options at a broker]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Exactly these legs, as OCC symbols
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "ticker")]
    legs: Vec<Contract>,
    /// What one structure was opened for, a share [default: from the broker's entry prices]
    #[arg(long, value_name = "PRICE")]
    credit: Option<NetCredit>,
    /// Show what would be adopted, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let request = AdoptionRequest { ticker: args.ticker, legs: args.legs, credit: args.credit };
    let adoption = home::with_existing_live(async |database| {
        let service = home::service(database, Settings::default());
        let desk = service.options_desk(&chosen_account(&service, args.account.as_ref()).await?)?;
        Ok(if args.dry_run { desk.plan_adoption(&request).await? } else { desk.adopt(&request).await? })
    })
    .await?;
    let rows: Value = adoption.adopted.iter().map(|adopted| row(adopted, args.dry_run)).collect();
    let json = json!({"adopted": rows, "not_whole": adoption.loose, "dry_run": args.dry_run});
    Ok(render::report(args.json, &json, |out| print(out, &adoption, args.dry_run))?)
}

async fn chosen_account(service: &Service, name: Option<&AccountId>) -> Result<Account> {
    if let Some(name) = name {
        return Ok(service.account(name).await?);
    }
    let mut accounts = service.accounts().await?;
    accounts.retain(|account| account.settings.connection.venue() != Venue::Paper);
    accounts.retain(|account| account.settings.connection.trades_options());
    match accounts.len() {
        0 => bail!("no account trades options at a broker; add one with `lastword account add`"),
        1 => Ok(accounts.remove(0)),
        _ => bail!(Usage("several accounts trade options at a broker; pass --account".into())),
    }
}

fn row(Adopted { position, warnings }: &Adopted, is_dry_run: bool) -> Value {
    let held = &position.held;
    json!({
        "id": (!is_dry_run).then_some(&position.id),
        "ticker": position.ticker,
        "structure": held.condor.structure(),
        "condor": held.condor.to_string(),
        "qty": held.qty,
        "opening_credit": position.opening_credit,
        "max_loss": held.max_loss(),
        "warnings": warnings,
    })
}

fn print(out: &mut impl Write, adoption: &Adoption, is_dry_run: bool) -> io::Result<()> {
    for Adopted { position, warnings } in &adoption.adopted {
        let held = &position.held;
        let verb = if is_dry_run { "Would adopt" } else { "Adopted" };
        let credit = position.cumulative_credit();
        writeln!(
            out,
            "{verb} {} {}, opened for {credit}. Maximum loss {} USD.",
            held.qty,
            held.condor,
            held.max_loss()
        )?;
        if !is_dry_run {
            writeln!(out, "  Position {}", position.id)?;
        }
        warnings.iter().try_for_each(|warning| writeln!(out, "  {warning}"))?;
    }
    for (contract, held) in &adoption.loose {
        writeln!(out, "Left alone, since it is in no whole structure: {held} {contract}")?;
    }
    Ok(())
}
