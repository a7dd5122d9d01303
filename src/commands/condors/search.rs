//! The options that say which condors to look for.

use anyhow::{Result, bail};
use jiff::civil::Date;
use lastword_engine::options::Criteria;
use lastword_gate::options::{NetCredit, PerShare, Structure, Usd};
use lastword_options::{
    Assumptions,
    search::{Filters, RankBy},
};

use crate::input::Usage;

#[derive(clap::Args)]
pub struct SearchArgs {
    /// iron_condor, put_spread, call_spread or iron_fly [default: iron_condor]
    #[arg(long)]
    structure: Option<Structure>,
    /// return_on_risk or expected_value [default: return_on_risk]
    #[arg(long, value_name = "FIGURE")]
    rank_by: Option<RankBy>,
    /// The volatility that expected value assumes, such as 0.15 [default: each expiry's at-the-money implied]
    #[arg(long, value_parser = volatility)]
    volatility: Option<f64>,
    #[command(flatten)]
    filters: FilterArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (inclusive)")]
struct FilterArgs {
    /// Drop the default filters, leaving only those named
    #[arg(long)]
    unfiltered: bool,
    /// Calendar days from the quote date [default: 30]
    #[arg(long, value_name = "DAYS")]
    min_dte: Option<u16>,
    /// [default: 45]
    #[arg(long, value_name = "DAYS")]
    max_dte: Option<u16>,
    /// Exactly this expiry
    #[arg(long, value_name = "DATE")]
    expiry: Option<Date>,
    /// Only third Fridays, by default 25 to 59 days out
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    monthly_only: Option<bool>,
    /// Only expiries before the next known earnings or ex-dividend date
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    avoid_events: Option<bool>,
    /// Of each short leg, without its sign [default: 0.10]
    #[arg(long, value_name = "DELTA")]
    min_delta: Option<f64>,
    /// [default: 0.25]
    #[arg(long, value_name = "DELTA")]
    max_delta: Option<f64>,
    /// The short put is the strike nearest this delta, such as 0.16
    #[arg(long, value_name = "DELTA", allow_negative_numbers = true)]
    put_delta: Option<f64>,
    /// The same for the short call
    #[arg(long, value_name = "DELTA")]
    call_delta: Option<f64>,
    /// Each short strike's distance from spot
    #[arg(long, value_name = "PERCENT")]
    min_otm: Option<f64>,
    /// Of each wing, exactly
    #[arg(long, value_name = "POINTS")]
    width: Option<PerShare>,
    /// Of each wing
    #[arg(long, value_name = "POINTS")]
    max_width: Option<PerShare>,
    /// On by default; --equal-wings=false turns it off
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    equal_wings: Option<bool>,
    /// At the natural price, a share [default: 0.25 for each side]
    #[arg(long, value_name = "PRICE")]
    min_credit: Option<NetCredit>,
    /// For one condor
    #[arg(long, value_name = "USD")]
    max_loss: Option<Usd>,
    /// Probability of profit, from 0 to 1
    #[arg(long, value_name = "CHANCE")]
    min_pop: Option<f64>,
    /// How far the natural price may be under mid [default: 25]
    #[arg(long, value_name = "PERCENT")]
    max_spread_percent: Option<f64>,
    /// Of every leg [default: 10, if the chain has any]
    #[arg(long, value_name = "N")]
    min_open_interest: Option<u64>,
}

impl SearchArgs {
    pub fn criteria(&self) -> Result<Criteria> {
        let named = &self.filters;
        let filters = Filters {
            structure: self.structure,
            min_dte: named.min_dte,
            max_dte: named.max_dte,
            expiry: named.expiry,
            monthly_only: named.monthly_only,
            avoid_events: named.avoid_events,
            min_delta: named.min_delta,
            max_delta: named.max_delta,
            put_delta: named.put_delta,
            call_delta: named.call_delta,
            min_otm: named.min_otm,
            width: named.width,
            max_width: named.max_width,
            equal_wings: named.equal_wings,
            min_credit: named.min_credit,
            max_loss: named.max_loss,
            min_pop: named.min_pop,
            max_spread_percent: named.max_spread_percent,
            min_open_interest: named.min_open_interest,
            ..Filters::default()
        };
        if let Some((filter, why)) = filters.fault() {
            bail!(Usage(format!("{} {why}", flag(&filter.to_string()))));
        }
        Ok(Criteria { filters, unfiltered: named.unfiltered, rank_by: self.rank_by, volatility: self.volatility })
    }
}

/// A filter's name as it is written on the command line.
pub fn flag(filter: &str) -> String {
    match filter {
        "account_limits" => "the account's limits".into(),
        "saved_strategy" => "the strategy's shape".into(),
        _ => format!("--{}", filter.replace('_', "-")),
    }
}

fn volatility(text: &str) -> Result<f64, &'static str> {
    Assumptions::check_volatility(text.parse().unwrap_or(f64::NAN))
}
