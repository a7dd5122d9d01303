//! `condors replay`: trading a strategy over daily chains, on paper.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, anyhow};
use lastword_engine::{options::SearchRequest, records::SavedStrategy, settings::Settings};
use lastword_files::{ChainOptions, ColumnChoice, DateOrder, read_history};
use lastword_gate::{
    ids::{AccountId, Symbol},
    number::Within,
    options::{Contracts, RiskProfile},
    units::{Fraction, Percent, Ratio},
};
use lastword_options::ExitRules;
use lastword_research::condors::CondorReplay;

use super::search::{SearchArgs, flag};
use crate::{
    commands::chain_file::ticker,
    home,
    input::{Usage, chosen_accounts},
    progress::Progress,
    render,
};

#[derive(clap::Args)]
pub struct Args {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    replay: ReplayArgs,
}

/// What to replay. `condors sweep` takes the same options.
#[derive(clap::Args)]
pub struct ReplayArgs {
    /// Daily chains: any number of files or archives, each of one day or of many
    #[arg(long, value_name = "FILE", required = true, num_args = 1..)]
    history: Vec<PathBuf>,
    /// The underlying, for a history that has several or names none [default: the strategy's]
    #[arg(long, value_parser = ticker)]
    ticker: Option<Symbol>,
    /// dmy or mdy, for a file whose dates read both ways
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// Where a field is, if its column has a name that is not known, such as spot=Close. Repeat it for more
    #[arg(long = "column", value_name = "FIELD=COLUMN")]
    columns: Vec<ColumnChoice>,
    /// A saved strategy's name or id, for its filters and its exit rules
    #[arg(long, value_name = "NAME")]
    strategy: Option<String>,
    /// Start from this account's limits and exit rules. The account itself is not touched [default: a new account's]
    #[arg(long, value_name = "NAME")]
    account: Option<AccountId>,
    /// Condors in each position
    #[arg(long, value_name = "N", default_value = "1", value_parser = whole::<1, 10_000>)]
    qty: Contracts,
    /// Open the day's best match whenever fewer positions than this are open
    #[arg(long, value_name = "N", default_value = "1", value_parser = whole::<1, 100>)]
    max_open: Within<1, 100>,
    /// Where orders fill: natural, mid, or a share of the way from one to the other, such as 0.5
    #[arg(long, value_name = "WHERE", default_value = "natural", value_parser = toward_mid)]
    fill: Fraction,
    #[command(flatten)]
    search: SearchArgs,
    #[command(flatten)]
    exits: ExitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Standing exit rules")]
struct ExitArgs {
    /// Close once this much of the credit is earned, such as 50
    #[arg(long, value_name = "PERCENT")]
    exit_at_profit_percent: Option<Percent>,
    /// Close at a loss of this many times the opening credit, such as 2
    #[arg(long, value_name = "TIMES")]
    exit_at_loss_multiple: Option<Ratio>,
    /// Close with this many days to expiry, such as 21
    #[arg(long, value_name = "DAYS", value_parser = whole::<0, 1000>)]
    exit_at_dte: Option<Within<0, 1000>>,
    /// Close when the price reaches a short strike
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    exit_when_tested: Option<bool>,
    /// Close a condor that delivers shares on its last day. On by default; =false turns it off
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    exit_before_delivery: Option<bool>,
}

impl ExitArgs {
    /// These options, with `base` for each that was not given.
    fn over(&self, base: ExitRules) -> ExitRules {
        ExitRules {
            exit_at_profit_percent: self.exit_at_profit_percent.or(base.exit_at_profit_percent),
            exit_at_loss_multiple: self.exit_at_loss_multiple.or(base.exit_at_loss_multiple),
            exit_at_dte: self.exit_at_dte.or(base.exit_at_dte),
            exit_when_tested: self.exit_when_tested.unwrap_or(base.exit_when_tested),
            exit_before_delivery: self.exit_before_delivery.unwrap_or(base.exit_before_delivery),
        }
    }
}

/// What is taken from the live database.
#[derive(Default)]
struct Stored {
    strategy: Option<SavedStrategy>,
    risk_profile: RiskProfile,
    exit_rules: ExitRules,
}

pub async fn run(args: Args) -> Result<()> {
    let replay = args.replay.load().await?;
    let progress = Progress::new("Replaying days", Some(replay.history.days.len()));
    let report = replay.run(move |days| progress.set(days)).await?;
    Ok(render::report(args.json, &report, |out| render::condor_replay(out, &report, flag))?)
}

impl ReplayArgs {
    /// Checks the options, and then reads the history.
    pub async fn load(&self) -> Result<CondorReplay> {
        let criteria = self.search.criteria()?;
        if let Some(rule) = self.exits.over(ExitRules::default()).set_to_zero().first() {
            return Err(Usage(format!("{} must be above 0", flag(&rule.to_string()))).into());
        }
        let Stored { strategy, risk_profile, exit_rules } = stored(self).await?;
        let ticker = self.ticker.as_ref().or(strategy.as_ref().and_then(|saved| saved.ticker.as_ref()));
        let progress = Progress::new("Reading quotes", None);
        let options = ChainOptions {
            ticker: ticker.cloned(),
            date_order: self.date_order,
            columns: self.columns.clone(),
            ..ChainOptions::default()
        };
        let history = read_history(&self.history, &options, |quotes| progress.set(quotes))?;
        Ok(CondorReplay {
            request: SearchRequest { criteria, ..SearchRequest::new(history.ticker.clone(), 1) },
            history: Arc::new(history),
            strategy,
            qty: self.qty,
            max_open: self.max_open,
            risk_profile,
            exit_rules: self.exits.over(exit_rules),
            fill: self.fill,
            events_file: home::events_file(),
        })
    }
}

async fn stored(args: &ReplayArgs) -> Result<Stored> {
    if args.strategy.is_none() && args.account.is_none() {
        return Ok(Stored::default());
    }
    home::with_service(Settings::default(), async |service| {
        let accounts = chosen_accounts(service, args.account.as_ref()).await?;
        let mut stored = Stored::default();
        if args.account.is_some()
            && let Some(account) = accounts.first()
        {
            stored.risk_profile = account.settings.risk_profile;
            stored.exit_rules = account.settings.exit_rules;
        }
        if let Some(wanted) = &args.strategy {
            let found = service.saved_strategy(&accounts, wanted).await;
            let strategy = found.map_err(|refusal| anyhow!("{}. {}", refusal.cause, refusal.next_step))?;
            stored.exit_rules = stored.exit_rules.with(&strategy.exit_rules);
            stored.strategy = Some(strategy);
        }
        Ok(stored)
    })
    .await
}

fn toward_mid(text: &str) -> Result<Fraction, &'static str> {
    let share = match text {
        "natural" => "0",
        "mid" => "1",
        number => number,
    };
    share.parse().map_err(|_| "expected natural, mid, or a number from 0 to 1")
}

fn whole<const MIN: u32, const MAX: u32>(text: &str) -> Result<Within<MIN, MAX>, String> {
    text.parse::<i64>().map_err(|_| format!("expected a whole number from {MIN} to {MAX}"))?.try_into()
}
