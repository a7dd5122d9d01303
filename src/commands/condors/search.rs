//! The options that say which condors to look for.

use anyhow::{Result, bail};
use lastword_engine::options::SearchRequest;
use lastword_gate::{
    ids::Symbol,
    options::{NetCredit, PerShare, Usd},
};
use lastword_options::{
    Assumptions,
    search::{Filters, RankBy},
};

use crate::input::Usage;

#[derive(clap::Args)]
pub struct SearchArgs {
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
    /// Of each short leg, without its sign [default: 0.10]
    #[arg(long, value_name = "DELTA")]
    min_delta: Option<f64>,
    /// [default: 0.25]
    #[arg(long, value_name = "DELTA")]
    max_delta: Option<f64>,
    /// Each short strike's distance from spot
    #[arg(long, value_name = "PERCENT")]
    min_otm: Option<f64>,
    /// Of each wing
    #[arg(long, value_name = "POINTS")]
    max_width: Option<PerShare>,
    /// On by default; --equal-wings=false turns it off
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    equal_wings: Option<bool>,
    /// At the natural price, a share [default: 0.50]
    #[arg(long, value_name = "PRICE")]
    min_credit: Option<NetCredit>,
    /// For one condor
    #[arg(long, value_name = "USD")]
    max_loss: Option<Usd>,
    /// Probability of profit, from 0 to 1
    #[arg(long, value_name = "CHANCE")]
    min_pop: Option<f64>,
    /// Of every leg
    #[arg(long, value_name = "N")]
    min_open_interest: Option<u64>,
}

impl SearchArgs {
    /// Checks the options now. The ticker may be known only once a file has been read.
    pub fn request(&self, top: usize) -> Result<impl Fn(Symbol) -> SearchRequest> {
        let FilterArgs {
            unfiltered,
            min_dte,
            max_dte,
            min_delta,
            max_delta,
            min_otm,
            max_width,
            equal_wings,
            min_credit,
            max_loss,
            min_pop,
            min_open_interest,
        } = self.filters;
        let filters = Filters {
            min_dte,
            max_dte,
            min_delta,
            max_delta,
            min_otm,
            max_width,
            equal_wings,
            min_credit,
            max_loss,
            min_pop,
            min_open_interest,
            ..Filters::default()
        };
        if let Some((filter, why)) = filters.fault() {
            bail!(Usage(format!("{} {why}", flag(&filter.to_string()))));
        }
        let SearchArgs { rank_by, volatility, .. } = *self;
        Ok(move |ticker| SearchRequest { ticker, filters, unfiltered, rank_by, volatility, top })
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
