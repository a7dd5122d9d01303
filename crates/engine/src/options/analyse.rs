//! Prices a held position, or strikes that someone names. Nothing is stored.

use lastword_gate::{
    ids::{PositionId, Symbol},
    options::{Condor, Contracts, Held, Market, NetCredit, Root, Spread, market_price},
    proposal::{Refusal, RefusalCode},
};
use lastword_options::{Assumptions, Calendar, Candidate, Chain, analysis::Analysis};

use super::{OptionsDesk, expiries_of, risk::Room};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NamedStrikes {
    pub ticker: Symbol,
    /// `None` takes the first that quotes every leg.
    pub root: Option<Root>,
    /// It has at least one, and they share an expiry.
    pub put: Option<Spread>,
    pub call: Option<Spread>,
    pub qty: Contracts,
    /// `None` is the natural price.
    pub credit: Option<NetCredit>,
}

pub struct Analysed {
    pub qty: u32,
    /// A position's are at the credit that it has gathered.
    pub figures: Candidate,
    pub analysis: Analysis,
    /// Why named strikes could not be opened now, if they could not.
    pub obstacle: Option<Refusal>,
}

impl OptionsDesk {
    pub async fn analyse_position(&self, id: &PositionId, assumptions: &Assumptions) -> Result<Analysed, Refusal> {
        let position = self.position(id).await?;
        let held = &position.held;
        if !position.has_legs || !held.is_whole() {
            let cause = format!("position {id} is {}, and does not hold all of its legs", position.status);
            return Err(RefusalCode::InvalidArgument.because(cause, "Call get_positions, or name strikes."));
        }
        let chain = self.fresh_chain(&position.ticker, expiries_of([&held.condor])).await?;
        let figures = Candidate::of_held(&chain, held, assumptions).ok_or_else(|| {
            RefusalCode::MarketClosed.because("a leg has no usable quote", "Try again when it is quoted.")
        })?;
        Ok(Analysed::of(&chain, held, figures, &self.calendar_for_held(&position.ticker).await))
    }

    pub async fn analyse_strikes(&self, named: &NamedStrikes, assumptions: &Assumptions) -> Result<Analysed, Refusal> {
        let invalid = |cause: String| RefusalCode::InvalidArgument.because(cause, "Check the strikes and the expiry.");
        let Spread { expiry, .. } = named.put.or(named.call).ok_or_else(|| invalid("no strikes are named".into()))?;
        let chain = self.fresh_chain(&named.ticker, expiry..=expiry).await?;
        let listed = chain.expiries().iter().filter(|listed| listed.date == expiry);
        let roots = listed.map(|listed| &listed.root).filter(|root| named.root.as_ref().is_none_or(|it| it == *root));
        let unquoted = |condor: &Condor| market_price(&condor.opening_legs(None), chain.as_ref()).err();
        let condors = roots.map(|root| Condor { root: root.clone(), put: named.put, call: named.call });
        let condor = condors.min_by_key(|condor| unquoted(condor).is_some());
        let condor = condor.ok_or_else(|| invalid(format!("{} has no such options for {expiry}", named.ticker)))?;
        if !condor.is_in_order() {
            return Err(invalid(format!("in {condor} a long strike is not beyond its short, or the shorts cross")));
        }
        if let Some(leg) = unquoted(&condor) {
            return Err(invalid(format!("{leg} is not listed, or has no usable quote")));
        }
        let wing = condor.worst_case();
        if let Some(credit) = named.credit.filter(|credit| *credit <= NetCredit::ZERO || *credit >= wing.received()) {
            return Err(invalid(format!("a credit is above 0 and under the wing of {wing}, not {credit}")));
        }
        let Room { headroom, commitments, no_entry } = self.room(&named.ticker, None).await?;
        let figures = Candidate::of(&chain, &condor, named.credit, assumptions, &headroom);
        let figures = figures.ok_or_else(|| invalid(format!("{condor} cannot be priced")))?;
        let qty = named.qty.get();
        let market = Market { quotes: chain.as_ref(), commitments: &commitments, now: self.now() };
        let obstacle = no_entry.or(condor.check_entry(figures.net_credit, market).err());
        let figures = Candidate { max_qty: if obstacle.is_some() { 0 } else { figures.max_qty }, ..figures };
        let held = Held::whole(condor, qty, figures.net_credit.for_contracts(qty));
        Ok(Analysed { obstacle, ..Analysed::of(&chain, &held, figures, &self.calendar(&named.ticker).await?) })
    }
}

impl Analysed {
    fn of(chain: &Chain, held: &Held, figures: Candidate, calendar: &Calendar) -> Analysed {
        let figures = Candidate { events: calendar.until(held.condor.last_expiry()), ..figures };
        Analysed { qty: held.qty, figures, analysis: Analysis::of(chain, held), obstacle: None }
    }
}
