use std::path::PathBuf;

use anyhow::{Result, bail};
use lastword_engine::doctor;
use lastword_gate::ids::AccountId;
use lastword_venues::Health;

use crate::{home, render};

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
    let findings = home::with_live(async |store| {
        let service = home::service(store, settings.clone());
        let chosen = super::chosen_accounts(store, args.account.as_ref()).await?;
        let mut findings = doctor::accounts(&service, &chosen).await?;
        if args.account.is_none() {
            findings.extend(doctor::markets(&service).await?);
            findings.extend(doctor::agents(&settings, home::variable).await);
        }
        Ok(findings)
    });
    let findings = findings.await?;
    let faults =
        findings.iter().flat_map(|subject| &subject.checks).filter(|check| check.status == Health::Fault).count();
    render::report(args.json, &serde_json::json!({"ok": faults == 0, "subjects": findings}), |out| {
        render::findings(out, &findings)
    })?;
    if faults > 0 {
        bail!("checks that failed: {faults}");
    }
    Ok(())
}
