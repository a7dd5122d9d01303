//! Optimiser runs, saved strategies, scans and roll candidates. Each is stored, so that a trade can be traced back to it.

use std::sync::Arc;

use jiff::ToSpan;
use lastword_gate::{
    ids::{CandidateId, PositionId, SearchId, StrategyId, Symbol},
    options::{Commitments, Condor, Headroom, NetCredit, Right, RollIntent, RollTerms, new_york_date},
    proposal::{Refusal, RefusalCode},
};
use lastword_options::{
    Assumptions, Candidate, Chain, Position, Valuation, rolls,
    search::{Filters, NoMatch, Query, RankBy, explain, search_beside},
    strategy::optimise,
};
use lastword_store::{SavedStrategy, Search, Strategy};

use super::{OptionsDesk, expiries_of, new_id, unknown};

/// No listed option runs longer than this.
const LONGEST_DTE: u16 = 2_000;

#[derive(Debug, Clone, PartialEq)]
pub struct SearchRequest {
    pub ticker: Symbol,
    /// Only those that were named.
    pub filters: Filters,
    /// Drops the default filters.
    pub unfiltered: bool,
    pub rank_by: Option<RankBy>,
    pub volatility: Option<f64>,
    pub top: usize,
}

impl SearchRequest {
    /// A saved strategy takes the place of the defaults. What was named wins over either, within the strategy's shape.
    pub fn query(&self, strategy: Option<&SavedStrategy>) -> Query {
        let filters = if self.unfiltered { Filters::default() } else { Filters::standard() };
        let base = strategy
            .map_or(Query { filters, rank_by: RankBy::default(), assumptions: Assumptions::default() }, |saved| {
                saved.query
            });
        let assumptions =
            Assumptions { volatility: self.volatility.or(base.assumptions.volatility), ..base.assumptions };
        Query { filters: self.filters.over(base.filters), rank_by: self.rank_by.unwrap_or(base.rank_by), assumptions }
    }
}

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
        Scan::run_beside(id, chain, query, top, headroom, &Commitments::default())
    }

    fn run_beside(
        id: SearchId,
        chain: &Chain,
        query: Query,
        top: usize,
        headroom: &Headroom,
        held: &Commitments,
    ) -> Scan<Candidate> {
        let condors = search_beside(chain, &query, top, held).into_iter().zip(1..);
        let results =
            condors.filter_map(|(condor, rank)| candidate(&id, rank, chain, &condor, &query, headroom)).collect();
        Scan::explained(id, chain, query, results)
    }
}

impl<T> Scan<T> {
    fn explained(id: SearchId, chain: &Chain, query: Query, results: Vec<T>) -> Scan<T> {
        Scan { id, query, no_match: results.is_empty().then(|| explain(chain, &query)), results }
    }
}

fn candidate(
    search: &SearchId,
    rank: usize,
    chain: &Chain,
    condor: &Condor,
    query: &Query,
    headroom: &Headroom,
) -> Option<Candidate> {
    let candidate = Candidate::of(chain, condor, None, &query.assumptions, headroom)?;
    Some(Candidate { candidate_id: Some(CandidateId::of(search, rank)), ..candidate })
}

/// What a search for one account starts from.
struct Prepared {
    chain: Arc<Chain>,
    query: Query,
    headroom: Headroom,
    held: Commitments,
}

pub struct RollChoices {
    pub position: Position,
    pub valuation: Valuation,
    /// At the natural price.
    pub close_credit: NetCredit,
    pub rolls: Vec<(CandidateId, RollTerms)>,
}

impl OptionsDesk {
    pub async fn optimise(&self, request: &SearchRequest) -> Result<Scan<Strategy>, Refusal> {
        let Prepared { chain, query, headroom, held } = self.prepare(request, None).await?;
        let top = request.top;
        let run = off_thread(move || {
            let id = SearchId::new(new_id());
            let strategies =
                optimise(&chain, &query, top, &held).into_iter().zip(1..).filter_map(|((shape, condor), rank)| {
                    Some(Strategy {
                        rank,
                        shape,
                        best_candidate: candidate(&id, rank, &chain, &condor, &query, &headroom)?,
                    })
                });
            Scan::explained(id.clone(), &chain, query, strategies.collect())
        });
        let run = run.await?;
        let search = Search::Run { ticker: request.ticker.clone(), query, strategies: run.results.clone() };
        self.store.add_search(&self.account, &run.id, &search, self.now()).await?;
        Ok(run)
    }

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

    pub async fn find(
        &self,
        request: &SearchRequest,
        strategy: Option<&StrategyId>,
    ) -> Result<Scan<Candidate>, Refusal> {
        let saved = match strategy {
            Some(id) => Some(self.saved_strategy(id).await?),
            None => None,
        };
        let Prepared { chain, query, headroom, held } = self.prepare(request, saved.as_ref()).await?;
        let top = request.top;
        let id = SearchId::new(new_id());
        let scan = off_thread(move || Scan::run_beside(id, &chain, query, top, &headroom, &held)).await?;
        let search = Search::Scan {
            ticker: request.ticker.clone(),
            query,
            strategy: strategy.cloned(),
            candidates: scan.results.clone(),
        };
        self.store.add_search(&self.account, &scan.id, &search, self.now()).await?;
        Ok(scan)
    }

    pub async fn find_rolls(
        &self,
        id: &PositionId,
        intent: Option<RollIntent>,
        side: Option<Right>,
    ) -> Result<RollChoices, Refusal> {
        let position = self.rollable_position(id).await?;
        let (chain, rolls) = self.allowed_rolls(&position, intent, side).await?;
        let (search, close_credit) = (SearchId::new(new_id()), rolls::closing_price(&chain, &position.held, None)?);
        self.store
            .add_search(
                &self.account,
                &search,
                &Search::Rolls { position: id.clone(), rolls: rolls.clone() },
                self.now(),
            )
            .await?;
        let rolls = rolls.into_iter().zip(1..).map(|(roll, rank)| (CandidateId::of(&search, rank), roll)).collect();
        Ok(RollChoices { valuation: position.valuation(&chain, self.now()), position, close_credit, rolls })
    }

    pub(super) async fn allowed_rolls(
        &self,
        position: &Position,
        intent: Option<RollIntent>,
        side: Option<Right>,
    ) -> Result<(Arc<Chain>, Vec<RollTerms>), Refusal> {
        let sides = match (intent, side) {
            (Some(RollIntent::FullRoll), _) => vec![None],
            (_, Some(side)) => vec![Some(side)],
            (Some(RollIntent::SpreadRoll), None) => Right::BOTH.map(Some).into(),
            (None, None) => vec![Some(Right::Put), Some(Right::Call), None],
        };
        let held_for = expiries_of([&position.held.condor]);
        let chain = self
            .chain(&position.ticker, *held_for.start()..=held_for.end().saturating_add(rolls::MAX_DAYS_OUT.days()))
            .await?;
        let (room, _) = self.headroom(&position.ticker, Some(&position.id)).await?.tightest();
        let others = self.commitments_now(Some(&position.id)).await?;
        let held = position.held.clone();
        let search = move || {
            let mut found = Vec::new();
            for side in sides {
                found.extend(rolls::candidates(&chain, &held, side, room.max(held.max_loss()), &others)?);
            }
            Ok((chain, found))
        };
        off_thread(search).await?
    }

    pub(super) async fn saved_strategy(&self, id: &StrategyId) -> Result<SavedStrategy, Refusal> {
        let found = self.store.strategy(&self.account, id).await?;
        found.ok_or_else(|| unknown("saved strategy", id.as_str(), "get_account lists the saved strategies."))
    }

    /// A search holds only what the account could trade at least one of.
    async fn prepare(&self, request: &SearchRequest, strategy: Option<&SavedStrategy>) -> Result<Prepared, Refusal> {
        let (mut query, today) = (request.query(strategy), new_york_date(self.now()));
        let [first, last] = [query.filters.min_dte.unwrap_or(0), query.filters.max_dte.unwrap_or(LONGEST_DTE)];
        let [first, last] = [first, last].map(|dte| today.saturating_add(i32::from(dte).days()));
        let (chain, headroom) =
            (self.chain(&request.ticker, first..=last).await?, self.headroom(&request.ticker, None).await?);
        let settled = chain.expiries().iter().filter(|expiry| expiry.root.settles_at(expiry.date) <= self.now());
        query.filters = query
            .filters
            .at_least_dte(settled.filter_map(|expiry| u16::try_from(expiry.dte + 1).ok()).max().unwrap_or(0));
        query.filters.account_limit = Some(headroom.tightest().0);
        Ok(Prepared { chain, query, headroom, held: self.commitments_now(None).await? })
    }
}

/// A search keeps every core busy, and must not hold up an order.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Refusal> {
    let stopped = |error| RefusalCode::Unavailable.because(format!("the search stopped: {error}"), "Try again.");
    tokio::task::spawn_blocking(work).await.map_err(stopped)
}
