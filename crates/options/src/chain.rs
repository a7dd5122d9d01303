//! One underlying's listed options and their quotes, at one moment.

use std::{collections::BTreeMap, sync::OnceLock};

use jiff::{Timestamp, civil::Date};
use lastword_gate::{
    ids::Symbol,
    options::{BidAsk, Contract, PerShare, Quotes, Right, Root, Ticks, new_york_date},
    proposal::{Refusal, RefusalCode},
};
use serde::{Deserialize, Serialize};

use crate::{
    pricing::{Forward, Greeks},
    smile::Smile,
};

lastword_gate::named_by_serde!(Feed);

const SECONDS_PER_YEAR: f64 = 365.0 * 86_400.0;
/// With fewer quoted than one contract in this many, the rest are leftovers from a closed market.
const SPARSEST_USABLE: usize = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Feed {
    File,
    Simulated,
    Opra,
    /// Alpaca's free feed, whose quotes are altered.
    Indicative,
}

impl Feed {
    pub fn can_go_stale(self) -> bool {
        matches!(self, Feed::Opra | Feed::Indicative)
    }
}

/// Where a spot came from, if not from a quote of the underlying.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SpotSource {
    PutCallParity,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Listed {
    pub strike: PerShare,
    pub quote: BidAsk,
    pub open_interest: Option<u64>,
}

impl Listed {
    pub(crate) fn mid(&self) -> Option<f64> {
        self.quote.is_usable().then(|| (self.quote.bid + self.quote.ask).to_f64() / 2.0)
    }

    pub(crate) fn is_two_sided(&self) -> bool {
        self.quote.is_usable() && self.quote.bid > PerShare::ZERO
    }
}

#[derive(Debug)]
pub struct Chain {
    pub ticker: Symbol,
    pub spot: PerShare,
    /// False if the underlying has neither a narrow quote nor a recent trade. No alert or rule goes by `spot` then.
    pub spot_is_current: bool,
    pub spot_source: Option<SpotSource>,
    pub as_of: Timestamp,
    pub feed: Feed,
    /// As the quotes show them, unless the broker has said.
    pub ticks: Ticks,
    expiries: Vec<Expiry>,
}

/// One root's contracts for one date.
#[derive(Debug)]
pub struct Expiry {
    pub root: Root,
    pub date: Date,
    /// Calendar days from the quote's date in New York.
    pub dte: i32,
    /// `None` if no strike has both a call and a put quoted.
    pub forward: Option<Forward>,
    /// By rising strike.
    puts: Vec<Listed>,
    calls: Vec<Listed>,
    smile: OnceLock<Option<Smile>>,
}

impl Chain {
    /// Adjusted contracts, and those that have already settled, are left out. Of a repeated contract, the first counts.
    pub fn new(
        ticker: Symbol,
        spot: PerShare,
        as_of: Timestamp,
        feed: Feed,
        contracts: impl IntoIterator<Item = (Contract, BidAsk, Option<u64>)>,
    ) -> Chain {
        let mut grouped = BTreeMap::<(Date, Root), [Vec<Listed>; 2]>::new();
        for (Contract { root, expiry, right, strike }, quote, open_interest) in contracts {
            grouped.entry((expiry, root)).or_default()[right.pick(0, 1)].push(Listed { strike, quote, open_interest });
        }
        let all = grouped.values().flatten().flatten();
        let ticks = Ticks::fitting(all.flat_map(|Listed { quote, .. }| [quote.bid, quote.ask]));
        let expiry = |((date, root), mut sides): ((Date, Root), [Vec<Listed>; 2])| {
            let years = years_until(&root, date, as_of);
            for side in &mut sides {
                side.sort_by_key(|listed| listed.strike);
                side.dedup_by_key(|listed| listed.strike);
            }
            let [puts, calls] = sides;
            let dte = (date - new_york_date(as_of)).get_days();
            (years > 0.0 && !root.is_adjusted()).then(|| {
                let forward = Forward::from_parity(&puts, &calls, spot, years);
                Expiry { root, date, dte, forward, puts, calls, smile: OnceLock::new() }
            })
        };
        Chain {
            ticker,
            spot,
            spot_is_current: true,
            spot_source: None,
            as_of,
            feed,
            ticks,
            expiries: grouped.into_iter().filter_map(expiry).collect(),
        }
    }

    /// The same quotes, around a spot that they themselves imply.
    pub(crate) fn with_implied_spot(mut self, spot: PerShare) -> Chain {
        for expiry in &mut self.expiries {
            let years = years_until(&expiry.root, expiry.date, self.as_of);
            expiry.forward = Forward::from_parity(&expiry.puts, &expiry.calls, spot, years);
        }
        Chain { spot, spot_source: Some(SpotSource::PutCallParity), ..self }
    }

    /// Some sources give none, and some give zero for every contract outside market hours.
    pub(crate) fn has_open_interest(&self) -> bool {
        let mut all = self.expiries.iter().flat_map(|expiry| expiry.puts.iter().chain(&expiry.calls));
        all.any(|listed| listed.open_interest > Some(0))
    }

    /// By date, then root.
    pub fn expiries(&self) -> &[Expiry] {
        &self.expiries
    }

    pub fn expiry(&self, root: &Root, date: Date) -> Option<&Expiry> {
        self.expiries.iter().find(|expiry| expiry.date == date && expiry.root == *root)
    }

    pub fn listed(&self, contract: &Contract) -> Option<&Listed> {
        self.expiry(&contract.root, contract.expiry)?.listed(contract.right, contract.strike)
    }

    pub fn greeks(&self, contract: &Contract) -> Option<Greeks> {
        self.expiry(&contract.root, contract.expiry)?.greeks(contract.right, self.listed(contract)?)
    }

    pub fn require_quotes(&self) -> Result<(), Refusal> {
        let all = || self.expiries.iter().flat_map(|expiry| expiry.puts.iter().chain(&expiry.calls));
        let usable = all().filter(|listed| listed.quote.is_usable()).count();
        let listed = all().count();
        if listed == 0 {
            let cause = format!("every contract in the {} chain had expired by {}", self.ticker, self.as_of);
            return Err(RefusalCode::MarketClosed.because(cause, "Check the quotes' date."));
        }
        if usable * SPARSEST_USABLE >= listed {
            return Ok(());
        }
        let cause = format!(
            "the {} chain has no usable quotes: {usable} of its {listed} unexpired contracts have an ask",
            self.ticker
        );
        Err(RefusalCode::MarketClosed.because(cause, "Use a chain that was taken during market hours."))
    }
}

/// The time from `now` until an expiry settles.
pub(crate) fn years_until(root: &Root, expiry: Date, now: Timestamp) -> f64 {
    root.settles_at(expiry).duration_since(now).as_secs_f64() / SECONDS_PER_YEAR
}

impl Quotes for Chain {
    fn ticker(&self) -> &Symbol {
        &self.ticker
    }

    fn spot(&self) -> PerShare {
        self.spot
    }

    fn ticks(&self) -> Ticks {
        self.ticks
    }

    fn quote(&self, contract: &Contract) -> Option<BidAsk> {
        self.listed(contract).map(|listed| listed.quote)
    }
}

impl Expiry {
    /// By rising strike.
    pub fn side(&self, right: Right) -> &[Listed] {
        right.pick(&self.puts, &self.calls)
    }

    pub fn contract(&self, right: Right, strike: PerShare) -> Contract {
        Contract { root: self.root.clone(), expiry: self.date, right, strike }
    }

    pub fn listed(&self, right: Right, strike: PerShare) -> Option<&Listed> {
        let side = self.side(right);
        side.get(side.binary_search_by_key(&strike, |listed| listed.strike).ok()?)
    }

    /// From the contract's own mid.
    pub fn implied_volatility(&self, right: Right, listed: &Listed) -> Option<f64> {
        self.forward?.implied_volatility(right, listed.strike, listed.mid()?)
    }

    pub fn greeks(&self, right: Right, listed: &Listed) -> Option<Greeks> {
        Some(self.forward?.greeks(right, listed.strike, self.implied_volatility(right, listed)?))
    }

    /// Fitted on first use, since most searches need it only for their winners.
    pub(crate) fn smile(&self) -> Option<&Smile> {
        self.smile.get_or_init(|| Smile::fit(self)).as_ref()
    }

    /// The chance of expiring past `price`, on the side where a short of this right loses.
    pub fn chance_beyond(&self, right: Right, price: PerShare) -> Option<f64> {
        let below = self.smile()?.chance_below(price);
        Some(right.pick(below, 1.0 - below))
    }

    pub fn at_the_money_volatility(&self) -> Option<f64> {
        self.smile().map(|smile| smile.at_the_money)
    }
}
