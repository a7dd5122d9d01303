//! An options desk on a paper broker whose quotes and behaviour a test can change.

use std::{
    ops::RangeInclusive,
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp, civil::Date};
use lastword_engine::{
    accounts,
    clock::{Clock, ManualClock},
    options::{EntryRequest, ExitRequest, OptionsDesk, PROPOSAL_TTL, RollRequest, SearchRequest},
};
use lastword_gate::{
    account::Limits,
    ids::{PositionId, ProposalId, Symbol},
    options::{
        BidAsk, Condor, Contract, Execution, NetCredit, PerShare, Right, RollIntent, SpreadOrder, Structure, Ticket,
        TicketTerms, Usd,
    },
    proposal::{Approver, Refusal},
};
use lastword_options::{Candidate, Chain, Position};
use lastword_store::{Account, Actor, DataKind, Location, Store, Trailed};
use lastword_venues::{
    Funding, OptionsBroker, TicketReport, VenueError,
    paper::{PaperOptions, QuoteSource},
    simulated,
};
use tempfile::TempDir;

use crate::harness::new_database;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Behaviour {
    #[default]
    Normal,
    NeverFills,
    NeverFillsOpens,

    /// Fills one of each order, at its limit, and no more.
    FillsOne,
    /// Each order has filled at its limit, which only its cancel shows.
    HasFilledUnseen,
    RejectsOpens,
    RejectsAll,
    LosesRequests,
    Closed,
    Unreachable,
}

pub struct TestBroker {
    pub chain: Mutex<Arc<Chain>>,
    pub behaviour: Mutex<Behaviour>,
    pub sent: Mutex<Vec<TicketTerms>>,
}

impl TestBroker {
    fn paper(&self) -> PaperOptions {
        PaperOptions::new(QuoteSource::Fixed(self.chain.lock().unwrap().clone()))
    }

    fn behaviour_toward(&self, ticket: &TicketTerms) -> Behaviour {
        match self.behaviour() {
            Behaviour::NeverFillsOpens if ticket.legs.iter().any(|leg| leg.action.opens()) => Behaviour::NeverFills,
            behaviour => behaviour,
        }
    }

    fn behaviour(&self) -> Behaviour {
        *self.behaviour.lock().unwrap()
    }
}

#[async_trait]
impl OptionsBroker for TestBroker {
    fn step_wait(&self) -> SignedDuration {
        SignedDuration::ZERO
    }

    async fn funding(&self) -> Result<Funding, VenueError> {
        self.paper().funding().await
    }

    async fn market_is_open(&self) -> Result<bool, VenueError> {
        match self.behaviour() {
            Behaviour::Unreachable => Err(VenueError::Unknown("timed out".into())),
            behaviour => Ok(behaviour != Behaviour::Closed),
        }
    }

    async fn chain(
        &self,
        ticker: &Symbol,
        expiries: RangeInclusive<Date>,
        now: Timestamp,
    ) -> Result<Arc<Chain>, VenueError> {
        self.paper().chain(ticker, expiries, now).await
    }

    async fn place(&self, ticket: Ticket) -> Result<(), VenueError> {
        self.sent.lock().unwrap().push(ticket.terms().clone());
        match self.behaviour() {
            Behaviour::RejectsOpens if ticket.terms().legs.iter().any(|leg| leg.action.opens()) => {
                Err(VenueError::Refused("no".into()))
            }
            Behaviour::RejectsAll => Err(VenueError::Refused("no".into())),
            Behaviour::LosesRequests => Err(VenueError::Unknown("connection reset".into())),
            _ => self.paper().place(ticket).await,
        }
    }

    async fn look_up(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        match self.behaviour_toward(ticket) {
            Behaviour::NeverFills | Behaviour::FillsOne | Behaviour::HasFilledUnseen => Ok(TicketReport::Working),
            Behaviour::LosesRequests => Ok(TicketReport::NotFound),
            _ => self.paper().look_up(ticket, now).await,
        }
    }

    async fn cancel(&self, ticket: &TicketTerms, now: Timestamp) -> Result<TicketReport, VenueError> {
        Ok(match (self.behaviour_toward(ticket), self.paper().cancel(ticket, now).await?) {
            (Behaviour::NeverFills, _) => TicketReport::Ended(None),
            (Behaviour::FillsOne, TicketReport::Ended(fill)) => {
                TicketReport::Ended(fill.map(|fill| Execution { qty: 1, ..fill }))
            }
            (Behaviour::HasFilledUnseen, _) => TicketReport::Ended(Some(Execution {
                qty: ticket.qty,
                net_credit: ticket.limit,
                fees: Default::default(),
            })),
            (_, report) => report,
        })
    }

    async fn settlement_price(
        &self,
        ticker: &Symbol,
        expiry: Date,
        now: Timestamp,
    ) -> Result<Option<PerShare>, VenueError> {
        self.paper().settlement_price(ticker, expiry, now).await
    }
}

pub struct Condors {
    pub desk: OptionsDesk,
    pub store: Store,
    pub account: Account,
    pub broker: Arc<TestBroker>,
    clock: Arc<ManualClock>,
    location: Location,
    folder: TempDir,
}

pub fn ticker() -> Symbol {
    "SIM".parse().unwrap()
}

pub fn request() -> SearchRequest {
    SearchRequest { varied: Some(false), ..SearchRequest::new(ticker(), 5) }
}

pub fn roll(position: &PositionId, intent: RollIntent, side: Option<Right>) -> RollRequest {
    let position = position.clone();
    RollRequest {
        position,
        intent,
        side,
        candidate: None,
        short_strike: None,
        long_strike: None,
        expiry: None,
        aims: Default::default(),
        close_credit: None,
        open_credit: None,
    }
}

pub fn entry(candidate: &Candidate, qty: i64) -> EntryRequest {
    EntryRequest {
        ticker: ticker(),
        candidate: candidate.into(),
        qty: qty.try_into().unwrap(),
        saved_strategy_id: None,
    }
}

/// Stores the wish, as every door does.
pub async fn order_flatten(store: &Store, account: &Account, at: Timestamp) {
    let mut tx = store.begin().await.unwrap();
    tx.order_flatten(&account.id, &Actor { user: None, at }).await.unwrap();
    tx.commit().await.unwrap();
}

/// The alerts in a position's audit trail.
pub async fn alerts(desk: &OptionsDesk, id: &PositionId) -> Vec<String> {
    let message = |what| if let Trailed::Alerted { message } = what { Some(message) } else { None };
    desk.trail(id.as_str()).await.unwrap().0.into_iter().filter_map(|entry| message(entry.what)).collect()
}

impl Condors {
    pub async fn new() -> Condors {
        let (folder, clock) = (tempfile::tempdir().unwrap(), Arc::new(ManualClock::default()));
        clock.set("2025-04-01T15:00:00Z".parse().unwrap());
        let location = new_database(&folder).await;
        let store = Store::open(&location, DataKind::Simulated).await.unwrap();
        let account = Account::paper("main".parse().unwrap(), Limits::default());
        store.add_account(&account).await.unwrap();
        let chain = Mutex::new(simulated::chain(&ticker(), clock.now()).unwrap().into());
        let broker = Arc::new(TestBroker { chain, behaviour: Mutex::default(), sent: Mutex::default() });
        let desk = OptionsDesk::new(store.clone(), &account, broker.clone(), clock.clone(), PROPOSAL_TTL);
        let desk = desk.with_events_from(Some(folder.path().join("events.csv")));
        Condors { desk, store, account, broker, clock, location, folder }
    }

    /// A desk for `name` on a connection of its own, as another process would have.
    pub async fn other_process(&self, name: &str) -> OptionsDesk {
        let store = Store::open_existing(&self.location).await.unwrap();
        let account = Account::paper(name.parse().unwrap(), Limits::default());
        store.add_account(&account).await.unwrap();
        OptionsDesk::new(store, &account, self.broker.clone(), self.clock.clone(), PROPOSAL_TTL)
    }

    pub async fn try_set(&self, key: &str, value: &str) -> Result<Account, accounts::AccountError> {
        let change = accounts::AccountChange { autonomy: None, limits: vec![(key.to_owned(), value.to_owned())] };
        accounts::change(&self.store, &self.account.id, &change, &Actor { user: None, at: self.desk.now() }).await
    }

    pub async fn set(&self, key: &str, value: &str) {
        self.try_set(key, value).await.unwrap();
    }

    pub fn list_events(&self, rows: &str) {
        std::fs::write(self.folder.path().join("events.csv"), format!("ticker,date,kind\n{rows}\n")).unwrap();
    }

    pub async fn flatten(&self) {
        order_flatten(&self.store, &self.account, self.desk.now()).await;
    }

    pub async fn notes(&self, id: &PositionId) -> String {
        self.desk.positions(Some(id)).await.unwrap().remove(0).1.needs_attention.join(" ")
    }

    /// Quotes a condor so that closing it costs `mid` a share at mid, and `slippage` more at the natural price.
    pub fn price_at(&self, condor: &Condor, mid: NetCredit, slippage: &str) {
        let slippage: NetCredit = slippage.parse().unwrap();
        let [short_put, long_put] = condor.vertical(Right::Put).unwrap().contracts();
        for contract in condor.vertical(Right::Call).unwrap().contracts().iter().chain([&long_put]) {
            self.requote(contract, "1", "1");
        }
        let short = mid + "1".parse().unwrap();
        self.requote(&short_put, &(short - slippage).to_string(), &(short + slippage).to_string());
    }

    pub fn behave(&self, behaviour: Behaviour) {
        *self.broker.behaviour.lock().unwrap() = behaviour;
    }

    pub fn sent(&self) -> Vec<TicketTerms> {
        self.broker.sent.lock().unwrap().clone()
    }

    pub fn pass_ms(&self, milliseconds: i64) {
        self.clock.set(self.clock.now() + SignedDuration::from_millis(milliseconds));
    }

    pub async fn wait(&self, seconds: i64) {
        self.pass_ms(seconds * 1_000);
        self.desk.work().await;
    }

    pub fn requote(&self, contract: &Contract, bid: &str, ask: &str) {
        let mut chain = self.broker.chain.lock().unwrap();
        let mut contracts =
            vec![(contract.clone(), BidAsk { bid: bid.parse().unwrap(), ask: ask.parse().unwrap() }, Some(1_000))];
        for (expiry, right) in chain.expiries().iter().flat_map(|expiry| Right::BOTH.map(|right| (expiry, right))) {
            let named = |strike| Contract { root: expiry.root.clone(), expiry: expiry.date, right, strike };
            contracts.extend(
                expiry.side(right).iter().map(|listed| (named(listed.strike), listed.quote, listed.open_interest)),
            );
        }
        *chain = Chain::new(ticker(), chain.spot, chain.as_of, chain.feed, contracts).into();
    }

    /// The same quotes, with the underlying somewhere else.
    pub fn move_spot(&self, spot: PerShare) {
        let mut chain = simulated::chain(&ticker(), self.broker.chain.lock().unwrap().as_of).unwrap();
        chain.spot = spot;
        *self.broker.chain.lock().unwrap() = chain.into();
    }

    /// The monitor's pass as one side expires, with that day's quotes.
    pub async fn settle(&self, position: &Position, right: Right) {
        let condor = &position.held.condor;
        let expiry = condor.root.settles_at(condor.side(right).unwrap().expiry);
        let mut chain = simulated::chain(&ticker(), expiry).unwrap();
        chain.spot = self.broker.chain.lock().unwrap().spot;
        *self.broker.chain.lock().unwrap() = chain.into();
        self.monitor_at(expiry).await;
    }

    pub async fn monitor_at(&self, time: Timestamp) {
        self.clock.set(time);
        self.desk.monitor().await.unwrap();
    }

    pub async fn best(&self) -> Candidate {
        self.desk.find(&request(), None).await.unwrap().results.remove(0)
    }

    pub async fn propose(&self, qty: i64) -> ProposalId {
        self.desk.propose_entry(entry(&self.best().await, qty)).await.unwrap().standing.id
    }

    /// The order as it stands after the confirm.
    pub async fn confirm(&self, id: &ProposalId) -> Result<SpreadOrder, Refusal> {
        self.desk.order(&self.desk.confirm(id, Approver::Agent).await?.id).await
    }

    pub async fn open(&self, qty: i64) -> Position {
        self.position(&self.confirm(&self.propose(qty).await).await.unwrap().position).await
    }

    /// The best of a structure, 5 wide.
    pub async fn open_as(&self, structure: Structure, qty: i64) -> Position {
        let mut request = request();
        request.criteria.filters.structure = Some(structure);
        request.criteria.filters.width = "5".parse().ok();
        let best = self.desk.find(&request, None).await.unwrap().results.remove(0);
        let proposal = self.desk.propose_entry(entry(&best, qty)).await.unwrap();
        self.position(&self.confirm(&proposal.standing.id).await.unwrap().position).await
    }

    /// What every fill so far has received, less its fees.
    pub async fn cash_flow(&self) -> Usd {
        let orders = self.store.begin().await.unwrap().spread_orders(&self.account.id, 1_000).await.unwrap();
        let fills = orders.iter().flat_map(SpreadOrder::executions);
        fills.map(|fill| fill.net_credit.for_contracts(fill.qty) - fill.fees).sum()
    }

    pub async fn exit_with(&self, id: &PositionId, request: ExitRequest) -> Result<SpreadOrder, Refusal> {
        self.confirm(&self.desk.propose_exit(id, request).await?.standing.id).await
    }

    pub async fn position(&self, id: &PositionId) -> Position {
        self.desk.positions(Some(id)).await.unwrap().remove(0).0
    }

    pub async fn exit(&self, id: &PositionId) -> Result<SpreadOrder, Refusal> {
        self.exit_with(id, ExitRequest::default()).await
    }

    pub async fn roll(&self, request: RollRequest) -> Result<SpreadOrder, Refusal> {
        self.confirm(&self.desk.propose_roll(request).await?.standing.id).await
    }
}
