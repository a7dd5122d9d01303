//! One search of a chain, from what was asked for to its candidates. Nothing here is stored.

use lastword_gate::{
    ids::{CandidateId, SearchId, Symbol},
    options::{Commitments, Condor, Headroom},
};
use lastword_options::{
    Assumptions, Calendar, Candidate, Chain,
    search::{Filters, NoMatch, Query, RankBy, explain, search_beside, search_varied},
    strategy::optimise,
};
use lastword_store::{SavedStrategy, Strategy};

/// What to look for, in any ticker.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Criteria {
    /// Only the filters that were named.
    pub filters: Filters,
    /// Drops the default filters.
    pub unfiltered: bool,
    pub rank_by: Option<RankBy>,
    pub volatility: Option<f64>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct SearchRequest {
    pub ticker: Symbol,
    pub criteria: Criteria,
    pub top: usize,
    /// Whether those after the best have to differ in expiry, delta or width. By default they do, unless `unfiltered`.
    pub varied: Option<bool>,
}

/// What a search found, or why it found nothing.
#[derive(Debug, Clone, PartialEq)]
pub struct Scan<T> {
    pub id: SearchId,
    pub query: Query,
    pub results: Vec<T>,
    pub no_match: Option<NoMatch>,
    /// Why a ticker was left out, or why nothing can be opened in it now.
    pub notes: Vec<String>,
}

impl Criteria {
    /// The whole query. What was named wins over a saved strategy, within its shape, and either wins over the defaults.
    pub fn query(&self, strategy: Option<&SavedStrategy>) -> Query {
        let query = self.named_over(strategy.map(|saved| saved.query));
        let takes_defaults = !self.unfiltered && strategy.is_none_or(|saved| saved.takes_defaults);
        Query { filters: if takes_defaults { query.filters.with_defaults() } else { query.filters }, ..query }
    }

    /// What was named, with `base` for the rest and no default filter.
    pub(super) fn named_over(&self, base: Option<Query>) -> Query {
        let blank =
            Query { filters: Filters::default(), rank_by: RankBy::default(), assumptions: Assumptions::default() };
        let base = base.unwrap_or(blank);
        let volatility = self.volatility.or(base.assumptions.volatility);
        Query {
            filters: self.filters.over(base.filters),
            rank_by: self.rank_by.unwrap_or(base.rank_by),
            assumptions: Assumptions { volatility, ..base.assumptions },
        }
    }
}

impl SearchRequest {
    /// The default search of a ticker.
    pub fn new(ticker: Symbol, top: usize) -> SearchRequest {
        SearchRequest { ticker, criteria: Criteria::default(), top, varied: None }
    }

    pub fn is_varied(&self) -> bool {
        self.varied.unwrap_or(!self.criteria.unfiltered)
    }
}

impl Scan<Candidate> {
    /// Searches a chain with no account.
    pub fn run(id: SearchId, chain: &Chain, request: &SearchRequest, headroom: Headroom, calendar: Calendar) -> Self {
        let query = request.criteria.query(None);
        let held = Commitments::default();
        Searcher { id, chain, query, request, headroom, held, calendar }.condors()
    }

    /// The best of several tickers' scans, under the id of the one that has the very best. If they are varied, each
    /// ticker takes its turn.
    pub fn merged(mut scans: Vec<(Symbol, Scan<Candidate>)>, request: &SearchRequest) -> Option<Scan<Candidate>> {
        if scans.len() == 1 {
            return scans.pop().map(|(_, only)| only);
        }
        let rank_by = scans.first()?.1.query.rank_by;
        let merit = |candidate: &Candidate| match rank_by {
            RankBy::ReturnOnRisk => candidate.return_on_risk,
            RankBy::ExpectedValue => candidate.expected_value.map_or(f64::MIN, |value| value.to_f64()),
        };
        let mut placed = Vec::new();
        let mut notes = Vec::new();
        for (ticker, scan) in &scans {
            let turn = |place| if request.is_varied() { place } else { 0 };
            placed.extend(scan.results.iter().enumerate().map(|(place, candidate)| (turn(place), candidate.clone())));
            notes.extend(scan.no_match.iter().map(|why| format!("{ticker} has no match: {why}.")));
            notes.extend(scan.notes.iter().cloned());
        }
        placed.sort_by(|a, b| a.0.cmp(&b.0).then(merit(&b.1).total_cmp(&merit(&a.1))));
        let mut results: Vec<_> = placed.into_iter().take(request.top).map(|(_, candidate)| candidate).collect();
        results.sort_by(|a, b| merit(b).total_cmp(&merit(a)));
        let has_the_best = |(ticker, _): &(Symbol, _)| results.first().is_none_or(|best| best.ticker == *ticker);
        let (_, leader) = scans.into_iter().find(has_the_best)?;
        Some(Scan { results, notes, ..leader })
    }
}

/// One search of a chain.
pub(super) struct Searcher<'a> {
    pub id: SearchId,
    pub chain: &'a Chain,
    pub query: Query,
    pub request: &'a SearchRequest,
    pub headroom: Headroom,
    /// What the account holds, which no new leg may conflict with.
    pub held: Commitments,
    pub calendar: Calendar,
}

impl Searcher<'_> {
    pub fn condors(self) -> Scan<Candidate> {
        let search = if self.request.is_varied() { search_varied } else { search_beside };
        let ranked = search(self.chain, &self.fitted_query(), self.request.top, &self.held).into_iter().zip(1..);
        let results = ranked.filter_map(|(condor, rank)| self.candidate(&condor, rank)).collect();
        self.into_scan(results)
    }

    pub fn strategies(self) -> Scan<Strategy> {
        let mut results = Vec::new();
        let best = optimise(self.chain, &self.fitted_query(), self.request.top, &self.held);
        for ((shape, condor), rank) in best.into_iter().zip(1..) {
            if let Some(best_candidate) = self.candidate(&condor, rank) {
                results.push(Strategy { rank, shape, best_candidate });
            }
        }
        self.into_scan(results)
    }

    fn fitted_query(&self) -> Query {
        let filters = Filters { next_event: self.calendar.next_event(), ..self.query.filters.fitted_to(self.chain) };
        Query { filters, ..self.query }
    }

    fn candidate(&self, condor: &Condor, rank: usize) -> Option<Candidate> {
        let candidate = Candidate::of(self.chain, condor, None, &self.query.assumptions, &self.headroom)?;
        let events = self.calendar.until(candidate.expiry);
        Some(Candidate { candidate_id: Some(CandidateId::of(&self.id, rank)), events, ..candidate })
    }

    fn into_scan<T>(self, results: Vec<T>) -> Scan<T> {
        let query = self.fitted_query();
        let no_match = results.is_empty().then(|| explain(self.chain, &query));
        let is_blind = query.filters.avoid_events == Some(true) && !self.calendar.is_complete();
        let blind = is_blind.then(|| {
            let ticker = &self.chain.ticker;
            format!("Not every event of {ticker} is known, and only known ones were avoided. events.csv can add them.")
        });
        Scan { id: self.id, query, results, no_match, notes: Vec::from_iter(blind) }
    }
}
