//! What a file says of one day.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{Timestamp, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{BidAsk, Contract, PerShare, Right, Root},
};
use lastword_options::{Chain, Feed};

use super::spool::Quote;

pub(super) const MAX_CONTRACTS: usize = 200_000;

/// Each strike's quote and open interest.
type Strikes = BTreeMap<PerShare, (BidAsk, Option<u64>)>;

#[derive(Default)]
pub(super) struct Contents {
    pub spot: Option<PerShare>,
    pub as_of: Option<Timestamp>,
    /// Small maps, since a file lists one series after another. One large one took a third of a scan's time.
    series: BTreeMap<(Date, Right, Root), Strikes>,
    count: usize,
}

impl Contents {
    pub fn new(spot: Option<PerShare>, as_of: Option<Timestamp>) -> Contents {
        Contents { spot, as_of, ..Contents::default() }
    }

    pub fn add(&mut self, contract: Contract, quote: BidAsk, open_interest: Option<u64>) -> Result<(), String> {
        if self.count >= MAX_CONTRACTS {
            return Err(format!("a chain has at most {MAX_CONTRACTS} contracts"));
        }
        let strikes = self.series.entry((contract.expiry, contract.right, contract.root.clone())).or_default();
        match strikes.insert(contract.strike, (quote, open_interest)) {
            Some((earlier, _)) if earlier != quote => {
                return Err(format!("{contract} appears twice, with different quotes"));
            }
            Some(_) => {}
            None => self.count += 1,
        }
        Ok(())
    }

    /// How many contracts it has.
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn underlyings(&self) -> BTreeSet<&str> {
        self.series.keys().map(|(_, _, root)| root.underlying()).collect()
    }

    pub fn keep_roots(&mut self, is_kept: impl Fn(&Root) -> bool) {
        self.series.retain(|(_, _, root), _| is_kept(root));
        self.count = self.series.values().map(Strikes::len).sum();
    }

    pub fn into_quotes(self) -> impl Iterator<Item = Quote> {
        self.series.into_iter().flat_map(|((expiry, right, root), strikes)| {
            strikes.into_iter().map(move |(strike, (quote, open_interest))| {
                (Contract { root: root.clone(), expiry, right, strike }, quote, open_interest)
            })
        })
    }

    pub fn into_chain(self, ticker: Symbol, spot: PerShare, as_of: Timestamp) -> Chain {
        Chain::new(ticker, spot, as_of, Feed::File, self.into_quotes())
    }
}
