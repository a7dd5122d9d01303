//! What the owner does, through lastword's doors and by hand at the venue.

use std::{sync::Arc, time::Duration};

use lastword_engine::{
    options::{EntryRequest, ExitRequest, RollRequest, StatedCandidate},
    service::{Patience, Service},
};
use lastword_fakes::{COIN, Cause};
use lastword_gate::{
    ids::PositionId,
    manage::{PositionRequest, Reduction},
    names::Venue,
    options::{NetCredit, Part, Right, RollIntent, Structure},
    proposal::{Approver, Refusal},
    units::{Price, Qty},
};
use lastword_store::{Account, Actor, Proposal};
use rust_decimal::{Decimal, dec};

use crate::{
    brokerage::{AT_THE_MONEY, EXPIRIES},
    world::World,
};

const A_COMMANDS_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Halt,
    Flatten,
    Resume,
}

/// Where a halt or a flatten is given, which decides who pursues it besides the workers.
#[derive(Clone, Copy, PartialEq)]
enum Door {
    Dashboard,
    CommandLine,
    /// The wish is stored, and nothing else comes of the request.
    CutOff,
}

/// A condor's trade that an agent proposes.
enum Trade {
    Entry(EntryRequest),
    Roll(RollRequest),
    Exit(PositionId, ExitRequest),
}

impl World<'_> {
    /// A running service if there is one, and otherwise a command.
    pub fn any_process(&mut self) -> u64 {
        self.dice.any(self.nodes.serving()).unwrap_or_else(|| self.start_process())
    }

    /// As `status` last showed it.
    fn account(&self, index: usize) -> Account {
        self.shown[index].account.clone()
    }

    pub fn give_order_to_some(&mut self, order: Order) {
        let one = self.dice.any(0..self.shown.len()).filter(|_| self.dice.chance(60));
        self.give_order(order, one.map_or(0..self.shown.len(), |one| one..one + 1));
    }

    pub fn give_order(&mut self, order: Order, accounts: std::ops::Range<usize>) {
        let door = self.dice.weighted(&[(3, Door::Dashboard), (2, Door::CommandLine), (4, Door::CutOff)]);
        let number = if door == Door::CommandLine { self.start_process() } else { self.any_process() };
        let what = match order {
            Order::Halt => "halt",
            Order::Flatten => "flatten",
            Order::Resume => "resume",
        };
        self.story.tell(what, format_args!("accounts {accounts:?} at n{number}"));
        let is_command = !self.nodes.get(number).unwrap().is_serve();
        let accounts = Vec::from_iter(accounts.map(|index| self.account(index)));
        self.give_task(number, move |service| async move {
            let by = Actor { user: None, at: service.now() };
            let stored = match (order, &accounts[..]) {
                (Order::Halt, [account]) => service.halt(Some(account), "news", &by).await,
                (Order::Halt, _) => service.halt(None, "news", &by).await,
                (Order::Flatten, _) => service.order_flatten(&accounts, &by).await,
                (Order::Resume, _) => service.resume(&accounts, &by).await,
            };
            if stored.is_err() || order == Order::Resume || door == Door::CutOff {
                return;
            }
            if is_command {
                drop(service.pursue(&accounts, A_COMMANDS_PATIENCE).await);
            } else {
                drop(service.pursue_briefly(&accounts).await);
            }
        });
    }

    /// Sometimes on every node at once.
    pub fn approve(&mut self) {
        let pending =
            self.shown.iter().flat_map(|shown| shown.pending.iter().map(|it| (&shown.account, &it.standing.id)));
        let Some((account, id)) = self.dice.any(pending) else { return };
        let account = account.clone();
        let id = id.clone();
        let numbers = if self.dice.chance(40) { self.nodes.serving() } else { vec![self.any_process()] };
        for number in numbers {
            self.story.tell("approval", format_args!("{id} at n{number}"));
            let accounts = [account.clone()];
            let id = id.clone();
            self.give_task(
                number,
                |service| async move { drop(service.confirm(&accounts, &id, Approver::Owner).await) },
            );
        }
    }

    /// Asks for a change to one position or entry. Some requests make no sense by the time that they arrive.
    pub fn adjust(&mut self) {
        let orders = self.shown.iter().flat_map(|shown| shown.orders.iter().map(|order| (&shown.account, &order.live)));
        let Some((account, live)) = self.dice.any(orders) else { return };
        let held = live.held();
        let bracket = held.bracket;
        let tighter = Price::clamped((bracket.stop_loss.get() * dec!(3) + bracket.entry.get()) / dec!(4));
        let moved = bracket.take_profit.shifted(bracket.side.signed(self.dice.pick(&[dec!(-0.5), dec!(2)])));
        let half = Qty::clamped((held.qty.get() / Decimal::TWO).trunc());
        // Most entries are left to fill.
        if !live.is_open() && self.dice.chance(65) {
            return;
        }
        let (what, request) = match self.dice.roll(0..12) {
            0..9 if !live.is_open() => ("owner cancels", PositionRequest::CancelEntry),
            0..3 => ("owner tightens", PositionRequest::TightenStop(tighter)),
            3..6 => ("owner moves the target", PositionRequest::MoveTarget(moved)),
            6..9 => ("owner reduces", PositionRequest::Reduce(Reduction::Qty(half))),
            _ => ("owner closes", PositionRequest::Close),
        };
        let accounts = [account.clone()];
        let number = if self.dice.chance(20) { self.start_process() } else { self.any_process() };
        let is_command = !self.nodes.get(number).unwrap().is_serve();
        let patience = if is_command { Patience::StandingIn(A_COMMANDS_PATIENCE) } else { Patience::Brief };
        self.story.tell(what, format_args!("{} {} at n{number}: {request:?}", held.account, held.symbol));
        self.give_task(number, move |service| async move {
            drop(service.change_position(&accounts, &held.id, request, patience).await);
        });
    }

    pub fn act_by_hand(&mut self) {
        let open = self.venues.books().filter(|(.., book)| !book.held().is_zero());
        let Some((account, _, book)) = self.dice.any(open) else { return };
        let venue = self.venues.accounts[account].venue;
        let held = book.held();
        let mut exchange = book.exchange();
        let what = match self.dice.roll(0..12) {
            0..6 => {
                exchange.cancel_stops();
                "stop cancelled by hand"
            }
            6..8 => {
                exchange.cancel_target();
                "target cancelled by hand"
            }
            8 => {
                let Some((target, _)) = exchange.live_targets().pop() else { return };
                exchange.move_target(target + book.side.signed(Decimal::ONE));
                "target moved by hand"
            }
            9 if venue != Venue::Alpaca => {
                drop(exchange);
                self.venues.untraded_book(account).lock().unwrap().trade(Decimal::ONE, Cause::Request);
                self.venues.accounts[account].owners_own += Decimal::ONE;
                return self.story.tell("bought by hand", account);
            }
            _ => {
                // Alpaca's exits hold the shares.
                if venue == Venue::Alpaca {
                    exchange.cancel_stops();
                }
                let qty = self.dice.pick(&[held, (held / Decimal::TWO).ceil().min(held)]);
                exchange.trade(book.side.signed(-qty), Cause::Request);
                "closed by hand"
            }
        };
        self.story.tell(what, format_args!("{} of account {account}", exchange.symbol));
    }

    pub fn sell_assigned_shares(&self) {
        for (account, brokerage) in self.venues.brokerages().filter(|(_, it)| !it.exchange().position.is_zero()) {
            self.story.tell("assigned shares sold", account);
            brokerage.exchange().position = Decimal::ZERO;
        }
    }

    /// An agent proposes an entry, a roll or an exit. It confirms at once, or leaves that to the owner.
    pub fn trade_condor(&mut self) {
        let Some((index, _)) = self.dice.any(self.venues.brokerages()) else { return };
        let account = self.account(index);
        let working = self.dice.any(&self.shown[index].condor_orders).map(|order| order.id.clone());
        if let Some(order) = working.filter(|_| self.dice.chance(25)) {
            let number = self.any_process();
            self.story.note(format_args!("* an agent cancels order {order} at n{number}"));
            return self.give_task(number, |service| async move {
                if let Ok(desk) = service.options_desk(&account) {
                    drop(desk.cancel_order(&order, Approver::Agent).await);
                }
            });
        }
        let Some(trade) = self.choose_trade(index) else { return };
        let confirms = self.dice.chance(85);
        let number = self.any_process();
        self.story.note(format_args!("* an agent trades account {index}'s condor at n{number}"));
        self.give_task(number, |service| async move {
            if let Ok(proposal) = propose(&service, &account, trade).await
                && confirms
            {
                drop(service.confirm(&[account], &proposal.standing.id, Approver::Agent).await);
            }
        });
    }

    fn choose_trade(&self, account: usize) -> Option<Trade> {
        let brokerage = self.venues.accounts[account].brokerage.as_ref()?;
        let shown = &self.shown[account];
        let Some(position) = self.dice.any(&shown.condors).map(|condor| &condor.position) else {
            let structure = self.dice.weighted(&[
                (5, Structure::IronCondor),
                (2, Structure::PutSpread),
                (1, Structure::CallSpread),
                (2, Structure::IronFly),
            ]);
            let steps = if structure == Structure::IronFly { AT_THE_MONEY } else { 0 };
            let [put, call] = Right::BOTH.map(|right| structure.has(right).then(|| brokerage.spread(right, steps, 0)));
            let net_credit = structure.rights().map(|_| "0.38".parse::<NetCredit>().unwrap()).sum();
            let candidate = StatedCandidate { id: None, root: None, put, call, net_credit };
            let qty = self.dice.pick(&[1_i64, 2, 3, 3]).try_into().unwrap();
            let entry = EntryRequest { ticker: COIN.parse().unwrap(), candidate, qty, saved_strategy_id: None };
            return (!brokerage.has_traded() && shown.condor_orders.is_empty()).then_some(Trade::Entry(entry));
        };
        if !position.held.is_whole() || self.dice.chance(8) {
            return Some(Trade::Exit(position.id.clone(), ExitRequest::default()));
        }
        let right = self.dice.pick(&[Right::Put, Right::Put, Right::Call]);
        if self.dice.chance(35) {
            let part =
                Part { qty: self.dice.pick(&[None, Some(1), Some(2)]), side: self.dice.pick(&[None, Some(right)]) };
            let limit_price = self.dice.pick(&[None, None, Some("0.20"), Some("1.50")]).map(|it| it.parse().unwrap());
            return Some(Trade::Exit(position.id.clone(), ExitRequest { part, limit_price, reason: None }));
        }
        let to = brokerage.spread(right, self.dice.pick(&[0, 2, 2]), self.dice.pick(&[0, EXPIRIES - 1, EXPIRIES - 1]));
        Some(Trade::Roll(RollRequest {
            position: position.id.clone(),
            intent: self.dice.pick(&[RollIntent::SpreadRoll, RollIntent::SpreadRoll, RollIntent::FullRoll]),
            candidate: None,
            side: Some(right),
            short_strike: Some(to.short),
            long_strike: Some(to.long),
            expiry: Some(to.expiry),
            aims: Default::default(),
            close_credit: None,
            open_credit: None,
        }))
    }
}

async fn propose(service: &Arc<Service>, account: &Account, trade: Trade) -> Result<Proposal, Refusal> {
    let desk = service.options_desk(account)?;
    match trade {
        Trade::Entry(request) => desk.propose_entry(request).await,
        Trade::Roll(request) => desk.propose_roll(request).await,
        Trade::Exit(position, request) => desk.propose_exit(&position, request).await,
    }
}
