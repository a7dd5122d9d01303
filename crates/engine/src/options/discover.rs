//! An account's optimiser runs and scans. Each is stored, so that a trade can be traced back to it.

use jiff::ToSpan;
use lastword_gate::{
    ids::{SearchId, StrategyId, Symbol},
    options::{Headroom, Usd, new_york_date},
    proposal::{Refusal, RefusalCode},
};
use lastword_options::Candidate;
use lastword_store::{SavedStrategy, Search, Strategy};

use super::{
    OptionsDesk, new_id,
    risk::Room,
    scan::{Scan, SearchRequest, Searcher},
};

/// No listed option runs longer than this.
const LONGEST_DTE: u16 = 2_000;

impl OptionsDesk {
    /// Ranks the shapes of condor that fit the request.
    pub async fn optimise(&self, request: &SearchRequest) -> Result<Scan<Strategy>, Refusal> {
        let run = self.search(request, None, |searcher| searcher.strategies()).await?;
        let search = Search::Run { ticker: request.ticker.clone(), query: run.query, strategies: run.results.clone() };
        self.store.add_search(&self.account, &run.id, &search, self.now()).await?;
        Ok(run)
    }

    /// Finds the best condors for the request, within a saved strategy if one is named.
    pub async fn find(
        &self,
        request: &SearchRequest,
        strategy: Option<&StrategyId>,
    ) -> Result<Scan<Candidate>, Refusal> {
        let saved = match strategy {
            Some(id) => Some(self.saved_strategy(id).await?),
            None => None,
        };
        let scan = self.search(request, saved.as_ref(), |searcher| searcher.condors()).await?;
        let search = Search::Scan {
            ticker: request.ticker.clone(),
            query: scan.query,
            strategy: strategy.cloned(),
            candidates: scan.results.clone(),
        };
        self.store.add_search(&self.account, &scan.id, &search, self.now()).await?;
        Ok(scan)
    }

    /// The same, in the request's ticker and in `others`. One that cannot be searched is noted, unless none can.
    pub async fn find_across(
        &self,
        request: &SearchRequest,
        others: &[Symbol],
        strategy: Option<&StrategyId>,
    ) -> Result<Scan<Candidate>, Refusal> {
        let mut scans = Vec::new();
        let mut refused = Vec::new();
        for ticker in std::iter::once(&request.ticker).chain(others) {
            match self.find(&SearchRequest { ticker: ticker.clone(), ..request.clone() }, strategy).await {
                Ok(scan) => scans.push((ticker.clone(), scan)),
                Err(refusal) => refused.push((ticker, refusal)),
            }
        }
        let Some(mut scan) = Scan::merged(scans, request) else { return Err(refused.swap_remove(0).1) };
        scan.notes.extend(refused.iter().map(|(ticker, refusal)| format!("{ticker} was not searched. {refusal}")));
        Ok(scan)
    }

    /// Reads the chain, narrows the query to what the account could trade at least one of, and runs it.
    async fn search<T: Send + 'static>(
        &self,
        request: &SearchRequest,
        strategy: Option<&SavedStrategy>,
        run: fn(Searcher) -> Scan<T>,
    ) -> Result<Scan<T>, Refusal> {
        let ticker = &request.ticker;
        let mut query = request.criteria.query(strategy);
        let today = new_york_date(self.now());
        let expiry_in = |dte: u16| today.saturating_add(i32::from(dte).days());
        let first = query.filters.expiry.unwrap_or(expiry_in(query.filters.min_dte.unwrap_or(0)));
        let last = query.filters.expiry.unwrap_or(expiry_in(query.filters.max_dte.unwrap_or(LONGEST_DTE)));
        let chain = self.chain(ticker, first..=last).await?;
        let calendar = self.calendar(ticker).await?;
        let Room { headroom, commitments: held, no_entry } = self.room(ticker, None).await?;

        // A chain can still list an expiry that has settled.
        let settled = chain.expiries().iter().filter(|expiry| expiry.root.settles_at(expiry.date) <= self.now());
        let first_open_dte = settled.filter_map(|expiry| u16::try_from(expiry.dte + 1).ok()).max().unwrap_or(0);
        query.filters = query.filters.at_least_dte(first_open_dte);
        let (room, _) = headroom.tightest();
        query.filters.account_limit = Some(room);
        let headroom = if no_entry.is_some() { Headroom::of(Usd::ZERO) } else { headroom };

        let id = SearchId::new(new_id());
        let asked = request.clone();
        let search = move || run(Searcher { id, chain: &chain, query, request: &asked, headroom, held, calendar });
        let mut scan = off_thread(search).await?;
        scan.notes.extend(no_entry.map(|refusal| format!("Nothing can be opened in {ticker} now. {refusal}")));
        Ok(scan)
    }
}

/// Runs a search on a thread of its own. It keeps every core busy, and must not hold up an order.
pub(super) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    let stopped = |error| RefusalCode::Unavailable.because(format!("the search stopped: {error}"), "Try again.");
    tokio::task::spawn_blocking(work).await.map_err(stopped)
}
