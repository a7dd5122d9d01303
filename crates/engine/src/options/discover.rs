//! Optimiser runs, saved strategies and scans. Each is stored, so that a trade can be traced back to it.

use std::sync::Arc;

use jiff::ToSpan;
use lastword_gate::{
    ids::{CandidateId, SearchId, StrategyId, Symbol},
    options::{Commitments, Condor, Headroom, new_york_date},
    proposal::{Refusal, RefusalCode},
};
use lastword_options::{
    Assumptions, Candidate, Chain,
    search::{Filters, NoMatch, Query, RankBy, explain, search_beside},
    strategy::optimise,
};
use lastword_store::{SavedStrategy, Search, Strategy};

use super::{OptionsDesk, new_id, unknown};

/// No listed option runs longer than this.
const LONGEST_DTE: u16 = 2_000;

#[derive(Debug, Clone, PartialEq)]
pub struct SearchRequest {
    pub ticker: Symbol,
    /// Only the filters that were named.
    pub filters: Filters,
    /// Drops the default filters.
    pub unfiltered: bool,
    pub rank_by: Option<RankBy>,
    pub volatility: Option<f64>,
    pub top: usize,
}

impl SearchRequest {
    /// The whole query. A saved strategy takes the place of the defaults. What was named wins over either, within the
    /// strategy's shape.
    pub fn query(&self, strategy: Option<&SavedStrategy>) -> Query {
        let filters = if self.unfiltered { Filters::default() } else { Filters::standard() };
        let defaults = Query { filters, rank_by: RankBy::default(), assumptions: Assumptions::default() };
        let base = strategy.map_or(defaults, |saved| saved.query);
        let volatility = self.volatility.or(base.assumptions.volatility);
        Query {
            filters: self.filters.over(base.filters),
            rank_by: self.rank_by.unwrap_or(base.rank_by),
            assumptions: Assumptions { volatility, ..base.assumptions },
        }
    }
}

/// What a search found, or why it found nothing.
#[derive(Debug, Clone, PartialEq)]
pub struct Scan<T> {
    pub id: SearchId,
    pub query: Query,
    pub results: Vec<T>,
    pub no_match: Option<NoMatch>,
}

impl Scan<Candidate> {
    /// Runs a search and works out its candidates. Nothing is stored.
    pub fn run(id: SearchId, chain: &Chain, query: Query, top: usize, headroom: &Headroom) -> Scan<Candidate> {
        let held = &Commitments::default();
        Searcher { id, chain, query, top, headroom, held }.condors()
    }
}

/// One search of a chain.
struct Searcher<'a> {
    id: SearchId,
    chain: &'a Chain,
    query: Query,
    top: usize,
    headroom: &'a Headroom,
    /// What the account holds, which no new leg may conflict with.
    held: &'a Commitments,
}

impl Searcher<'_> {
    fn condors(self) -> Scan<Candidate> {
        let ranked = search_beside(self.chain, &self.query, self.top, self.held).into_iter().zip(1..);
        let results = ranked.filter_map(|(condor, rank)| self.candidate(&condor, rank)).collect();
        self.into_scan(results)
    }

    fn strategies(self) -> Scan<Strategy> {
        let mut results = Vec::new();
        for ((shape, condor), rank) in optimise(self.chain, &self.query, self.top, self.held).into_iter().zip(1..) {
            if let Some(best_candidate) = self.candidate(&condor, rank) {
                results.push(Strategy { rank, shape, best_candidate });
            }
        }
        self.into_scan(results)
    }

    fn candidate(&self, condor: &Condor, rank: usize) -> Option<Candidate> {
        let candidate = Candidate::of(self.chain, condor, None, &self.query.assumptions, self.headroom)?;
        Some(Candidate { candidate_id: Some(CandidateId::of(&self.id, rank)), ..candidate })
    }

    fn into_scan<T>(self, results: Vec<T>) -> Scan<T> {
        let no_match = results.is_empty().then(|| explain(self.chain, &self.query));
        Scan { id: self.id, query: self.query, results, no_match }
    }
}

/// What a search for one account starts from.
struct Prepared {
    chain: Arc<Chain>,
    query: Query,
    headroom: Headroom,
    held: Commitments,
}

impl Prepared {
    fn searcher(&self, top: usize) -> Searcher<'_> {
        let Prepared { chain, query, headroom, held } = self;
        Searcher { id: SearchId::new(new_id()), chain, query: *query, top, headroom, held }
    }
}

impl OptionsDesk {
    /// Ranks the shapes of condor that fit the request.
    pub async fn optimise(&self, request: &SearchRequest) -> Result<Scan<Strategy>, Refusal> {
        let prepared = self.prepare(request, None).await?;
        let top = request.top;
        let run = off_thread(move || prepared.searcher(top).strategies()).await?;
        let search = Search::Run { ticker: request.ticker.clone(), query: run.query, strategies: run.results.clone() };
        self.store.add_search(&self.account, &run.id, &search, self.now()).await?;
        Ok(run)
    }

    /// Names one of a run's strategies, to scan with later.
    pub async fn save_strategy(&self, run: &SearchId, rank: usize, name: String) -> Result<SavedStrategy, Refusal> {
        let Some(Search::Run { ticker, mut query, strategies }) = self.store.search(&self.account, run).await? else {
            return Err(unknown("optimiser run", run.as_str(), "Use the run_id from optimize_iron_condors."));
        };
        let strategy = strategies.iter().find(|strategy| strategy.rank == rank).ok_or_else(|| {
            let cause = format!("that run has {} strategies, and no rank {rank}", strategies.len());
            RefusalCode::InvalidArgument.because(cause, "Use a rank that the run returned.")
        })?;
        query.filters.shape = Some(strategy.shape);
        let saved = SavedStrategy { id: StrategyId::new(new_id()), name, run: run.clone(), rank, ticker, query };
        self.store.add_strategy(&self.account, &saved, self.now()).await?;
        Ok(saved)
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
        let prepared = self.prepare(request, saved.as_ref()).await?;
        let top = request.top;
        let scan = off_thread(move || prepared.searcher(top).condors()).await?;
        let search = Search::Scan {
            ticker: request.ticker.clone(),
            query: scan.query,
            strategy: strategy.cloned(),
            candidates: scan.results.clone(),
        };
        self.store.add_search(&self.account, &scan.id, &search, self.now()).await?;
        Ok(scan)
    }

    pub(super) async fn saved_strategy(&self, id: &StrategyId) -> Result<SavedStrategy, Refusal> {
        let found = self.store.strategy(&self.account, id).await?;
        found.ok_or_else(|| unknown("saved strategy", id.as_str(), "get_account lists the saved strategies."))
    }

    /// Reads the chain, and narrows the query to what the account could trade at least one of.
    async fn prepare(&self, request: &SearchRequest, strategy: Option<&SavedStrategy>) -> Result<Prepared, Refusal> {
        let mut query = request.query(strategy);
        let today = new_york_date(self.now());
        let expiry_in = |dte: u16| today.saturating_add(i32::from(dte).days());
        let first = expiry_in(query.filters.min_dte.unwrap_or(0));
        let last = expiry_in(query.filters.max_dte.unwrap_or(LONGEST_DTE));
        let chain = self.chain(&request.ticker, first..=last).await?;
        let headroom = self.headroom(&request.ticker, None).await?;

        // A chain can still list an expiry that has settled.
        let settled = chain.expiries().iter().filter(|expiry| expiry.root.settles_at(expiry.date) <= self.now());
        let first_open_dte = settled.filter_map(|expiry| u16::try_from(expiry.dte + 1).ok()).max().unwrap_or(0);
        query.filters = query.filters.at_least_dte(first_open_dte);
        let (room, _) = headroom.tightest();
        query.filters.account_limit = Some(room);
        let held = self.commitments_now(None).await?;
        Ok(Prepared { chain, query, headroom, held })
    }
}

/// Runs a search on a thread of its own. It keeps every core busy, and must not hold up an order.
pub(super) async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    let stopped = |error| RefusalCode::Unavailable.because(format!("the search stopped: {error}"), "Try again.");
    tokio::task::spawn_blocking(work).await.map_err(stopped)
}
