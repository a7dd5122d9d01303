//! The options that name a saved option chain, and supply what it lacks.

use std::path::{Path, PathBuf};

use anyhow::Result;
use lastword_files::{ChainOptions, ColumnChoice, DateOrder, quote_time};
use lastword_gate::{ids::Symbol, options::PerShare};
use lastword_options::SpotSource;

use crate::input::Usage;

#[derive(clap::Args)]
pub struct ChainFile {
    /// An option chain, as Cboe, a broker or a data vendor saves it. Repeat it for each ticker
    #[arg(long, value_name = "FILE", group = "saved_file")]
    pub chain: Vec<PathBuf>,
    /// The underlying's price [default: from the file, or else from put-call parity]
    #[arg(long, requires = "chain")]
    pub spot: Option<PerShare>,
    /// The quotes' date or time, New York's unless it has an offset [default: from the file]
    #[arg(long, value_name = "WHEN", requires = "chain")]
    pub as_of: Option<String>,
    /// dmy or mdy, for a file whose dates read both ways
    #[arg(long, value_name = "ORDER", requires = "saved_file")]
    pub date_order: Option<DateOrder>,
    /// Where a field is, if its column has a name that is not known, such as ask=Offer. Repeat it for more
    #[arg(long = "column", value_name = "FIELD=COLUMN", requires = "saved_file")]
    pub columns: Vec<ColumnChoice>,
}

impl ChainFile {
    /// What to read each file with.
    pub fn options(&self, ticker: Option<&Symbol>) -> Result<ChainOptions> {
        if self.chain.len() > 1 && (self.spot.is_some() || ticker.is_some()) {
            return Err(Usage("a spot or a ticker can be given only with one --chain".into()).into());
        }
        let as_of = self.as_of.as_ref().map(|text| quote_time(text, self.date_order)).transpose();
        let as_of = as_of.map_err(|cause| Usage(format!("--as-of: {cause}")))?;
        if self.spot.is_some_and(|spot| spot <= PerShare::ZERO) {
            return Err(Usage("--spot must be above 0".into()).into());
        }
        Ok(ChainOptions {
            ticker: ticker.cloned(),
            spot: self.spot,
            as_of,
            date_order: self.date_order,
            columns: self.columns.clone(),
        })
    }
}

/// Says so, if a file's spot is not its own.
pub fn note_implied_spot(path: &Path, spot: PerShare, source: Option<SpotSource>) {
    if source == Some(SpotSource::PutCallParity) {
        eprintln!("note: {} has no spot price, so {spot} is taken from put-call parity", path.display());
    }
}

pub fn ticker(text: &str) -> Result<Symbol, lastword_gate::ids::InvalidName> {
    text.to_uppercase().parse()
}
