//! A trader's own script. It sends entries and exits to any node, and sends them again whether or not they were heard.

use jiff::Timestamp;
use lastword_engine::signals::RawSignal;
use lastword_gate::ids::SourceName;
use lastword_market::outside::Direction;
use lastword_store::{Actor, SignalStatus, StoredSignal};
use rust_decimal::{Decimal, dec};

use crate::world::World;

#[derive(Default)]
pub struct Sender {
    /// Each with the number of its account.
    sent: Vec<(usize, RawSignal)>,
}

impl World<'_> {
    pub fn send_each_account_an_entry(&mut self) {
        for account in 0..self.shown.len() {
            let entry = self.new_signal(false);
            self.post(account, entry);
        }
    }

    pub fn send_signal(&mut self) {
        let earlier = self.dice.any(self.sender.sent.iter().cloned()).filter(|_| self.dice.chance(30));
        if let Some((account, signal)) = earlier {
            self.story.count("signal sent again");
            return self.post(account, signal);
        }
        let Some(account) = self.dice.any(0..self.shown.len()) else { return };
        let is_exit = self.dice.chance(if self.shown[account].orders.is_empty() { 10 } else { 60 });
        let signal = self.new_signal(is_exit);
        self.post(account, signal);
    }

    /// An entry is always on the run's side, with its stop and target around the present price.
    fn new_signal(&self, is_exit: bool) -> RawSignal {
        let market = self.dice.any(&self.venues.markets).unwrap();
        let ahead_by =
            |percent: Decimal| (market.price + self.side.signed(market.price * percent / dec!(100))).round_dp(2);
        let side = if is_exit { "flat".into() } else { self.side.to_string() };
        RawSignal {
            symbol: Some(market.id.symbol.to_string()),
            side: Some(side),
            entry: self.dice.chance(40).then(|| ahead_by(dec!(-0.1)).to_string()),
            stop_loss: Some(ahead_by(dec!(-1.5)).to_string()),
            take_profit: Some(ahead_by(dec!(3)).to_string()),
            id: Some(self.sender.sent.len().to_string()),
            ..RawSignal::default()
        }
    }

    /// Sometimes to every node at once.
    fn post(&mut self, account: usize, signal: RawSignal) {
        let numbers = if self.dice.chance(40) { self.nodes.serving() } else { vec![self.any_process()] };
        for number in numbers {
            self.story.tell("signal sent", format_args!("for account {account} at n{number}: {signal:?}"));
            let account = self.shown[account].account.clone();
            let signal = signal.clone();
            self.give_task(number, |service| async move {
                let by = Actor { user: None, at: service.now() };
                drop(service.receive_signal(&account, Ok(signal), &SourceName::of_webhooks(), &by).await);
            });
        }
        self.sender.sent.push((account, signal));
    }

    /// What is still to do about the signals that one account has stored. Each has to be decided, and nothing that came
    /// before an exit may be left to stand.
    pub fn signal_duties(&self, account: usize) -> Vec<String> {
        if self.sender.sent.is_empty() {
            return Vec::new();
        }
        let shown = &self.shown[account];
        let newest_first = self.database.ask(async |store| store.signals(&shown.account.id, None, 500).await);
        let pending = newest_first.iter().filter(|signal| signal.status == SignalStatus::Pending);
        let mut duties = Vec::from_iter(pending.map(|signal| format!("decide signal {}", signal.id)));
        for live in shown.orders.iter().map(|order| &order.live).filter(|live| !live.wishes.wants_close()) {
            let Some(place) = newest_first.iter().position(|signal| signal.id == live.order.evaluation) else {
                continue;
            };
            if newest_first[..place].iter().any(|later| is_exit_from(later, &newest_first[place])) {
                duties.push(format!("end {}, as its source said", live.order.id));
            }
        }
        duties
    }

    /// Until when anything was wrong with the prices that a signal is checked against.
    pub fn troubles_signals_until(&self) -> Option<Timestamp> {
        let data_venue = self.venues.markets.first()?.id.venue;
        let at_the_data_venue = self.venues.accounts.iter().enumerate().filter(|(_, it)| it.venue == data_venue);
        let troubles = at_the_data_venue.map(|(account, _)| self.weather.troubles_until(account, data_venue));
        troubles.chain([self.weather.troubles_prices_until()]).max().flatten()
    }
}

fn is_exit_from(signal: &StoredSignal, entry: &StoredSignal) -> bool {
    let is_flat = signal.request.as_ref().is_some_and(|request| request.side == Direction::Flat);
    is_flat && signal.status != SignalStatus::Refused && signal.market == entry.market
}
