//! The options that name a saved option chain, and supply what it lacks.

use std::path::PathBuf;

use anyhow::Result;
use lastword_files::{ChainOptions, DateOrder, quote_time, read_chain};
use lastword_gate::{ids::Symbol, options::PerShare};
use lastword_options::Chain;

use crate::input::Usage;

#[derive(clap::Args)]
pub struct ChainFile {
    /// A Cboe quote table, Cboe's JSON, or CSV with one row per contract; plain or gzipped
    #[arg(long, value_name = "FILE", group = "saved_file")]
    pub chain: Option<PathBuf>,
    /// The underlying's price [default: from the file]
    #[arg(long, requires = "chain")]
    pub spot: Option<PerShare>,
    /// The quotes' date or time, New York's unless it has an offset [default: from the file]
    #[arg(long, value_name = "WHEN", requires = "chain")]
    pub as_of: Option<String>,
    /// dmy or mdy, for a file whose dates read both ways
    #[arg(long, value_name = "ORDER", requires = "saved_file")]
    pub date_order: Option<DateOrder>,
}

impl ChainFile {
    /// The chain in the file, if `--chain` names one.
    pub fn read(&self, ticker: Option<&Symbol>) -> Result<Option<Chain>> {
        let Some(path) = &self.chain else { return Ok(None) };
        let as_of = self.as_of.as_ref().map(|text| quote_time(text, self.date_order)).transpose();
        let as_of = as_of.map_err(|cause| Usage(format!("--as-of: {cause}")))?;
        if self.spot.is_some_and(|spot| spot <= PerShare::ZERO) {
            return Err(Usage("--spot must be above 0".into()).into());
        }
        let options = ChainOptions { ticker: ticker.cloned(), spot: self.spot, as_of, date_order: self.date_order };
        Ok(Some(read_chain(path, &options)?))
    }
}

pub fn ticker(text: &str) -> Result<Symbol, lastword_gate::ids::InvalidName> {
    text.to_uppercase().parse()
}
