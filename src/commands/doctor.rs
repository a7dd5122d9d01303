//! `doctor`: checking each account, market and model, and changing nothing.

use std::path::PathBuf;

use anyhow::{Result, bail};
use lastword_engine::{
    doctor::{self, Findings},
    service::Service,
};
use lastword_gate::ids::AccountId;
use lastword_venues::Health;
use serde_json::json;

use crate::{home, input::chosen_accounts, render};

#[derive(clap::Args)]
pub struct Args {
    /// Check only this account [default: every account, the markets and the models]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Settings to use in place of the home folder's lastword.toml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<()> {
    let settings = home::settings(args.config.as_deref())?;
    let findings = home::with_service(settings, async |service| examine(service, args.account.as_ref()).await).await?;
    let checks = findings.iter().flat_map(|subject| &subject.checks);
    let faults = checks.filter(|check| check.status == Health::Fault).count();
    let json = json!({"ok": faults == 0, "subjects": findings});
    render::report(args.json, &json, |out| render::findings(out, &findings))?;
    if faults > 0 {
        bail!("checks that failed: {faults}");
    }
    Ok(())
}

async fn examine(service: &Service, only: Option<&AccountId>) -> Result<Vec<Findings>> {
    let mut findings = doctor::accounts(service, &chosen_accounts(service, only).await?).await?;
    if only.is_none() {
        findings.extend(doctor::markets(service).await?);
        findings.extend(doctor::agents(&service.settings, home::variable).await);
    }
    Ok(findings)
}
