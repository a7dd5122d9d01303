//! One run: a storm of faults around a setup and a condor, then a calm, and then a flatten.

use jiff::{SignedDuration, Timestamp};
use lastword_engine::{accounts, service::AccountStatus, settings::Settings};
use lastword_gate::{
    ids::MarketId,
    names::{Mode, Side, Venue},
    number::Within,
    options::new_york_date,
    proposal::Autonomy,
};
use lastword_market::setup::EntryModel;
use rust_decimal::dec;

use crate::{
    brokerage::Brokerage,
    cast::{Cast, History},
    checks::Checks,
    database::Database,
    dice::Dice,
    line::Line,
    nodes::Nodes,
    owner::Order,
    sender::Sender,
    story::Story,
    venues::{Listing, Venues},
    weather::Weather,
};

/// Time stops at least this often. It is also how often the workers poll, and the leases are renewed.
pub const POLL: SignedDuration = SignedDuration::from_secs(3);
/// The first node starts this long before the setup, and reads its candle at the next poll.
const HEAD_START: SignedDuration = SignedDuration::from_secs(1);
/// Longer than any duty is given, so this only bounds the loop.
const LONGEST_CALM: SignedDuration = SignedDuration::from_mins(30);

pub struct World<'a> {
    pub cast: &'a Cast,
    pub story: &'a Story,
    pub dice: Dice,
    pub settings: Settings,
    /// When the setup's candle closes.
    pub setup_at: Timestamp,
    pub side: Side,
    pub venues: Venues,
    pub weather: Weather,
    pub line: Line,
    pub nodes: Nodes,
    pub database: Database,
    pub checks: Checks,
    pub sender: Sender,
    /// Each account as `status` last showed it.
    pub shown: Vec<AccountStatus>,
    pub is_stormy: bool,
    has_exit_rules: bool,
    has_signals: bool,
    /// What can happen in this run, and how often.
    happenings: Vec<(i64, Happening<'a>)>,
}

type Happening<'a> = fn(&mut World<'a>);

/// Which desks a run has.
#[derive(Clone, Copy, PartialEq)]
enum Scene {
    Crypto,
    Stocks,
    Condors,
    CryptoAndCondors,
    StocksAndCondors,
}

impl Scene {
    fn data_venue(self) -> Option<Venue> {
        match self {
            Scene::Crypto | Scene::CryptoAndCondors => Some(Venue::Bybit),
            Scene::Stocks | Scene::StocksAndCondors => Some(Venue::Alpaca),
            Scene::Condors => None,
        }
    }

    fn has_condors(self) -> bool {
        !matches!(self, Scene::Crypto | Scene::Stocks)
    }

    fn markets(self, dice: &Dice, history: &History) -> Vec<Listing> {
        let Some(venue) = self.data_venue() else { return Vec::new() };
        let (coins, quote) = if venue == Venue::Alpaca { (["ACME", "ZEN"], "") } else { (["BTC", "ETH"], "USDT") };
        let listing = |coin| Listing {
            id: MarketId { venue, symbol: format!("{coin}{quote}").parse().unwrap() },
            coin,
            price: history.candles.last().unwrap().close.get(),
        };
        coins.into_iter().take(if dice.chance(30) { 2 } else { 1 }).map(listing).collect()
    }

    fn venues_of_accounts(self, dice: &Dice) -> Vec<Venue> {
        use Venue::*;
        let exchange = || dice.pick(&[Bybit, Okx]);
        match self {
            Scene::Crypto if dice.chance(25) => vec![exchange(), exchange(), Paper],
            Scene::Crypto => vec![exchange(), exchange()],
            Scene::CryptoAndCondors => dice.pick(&[vec![exchange(), Alpaca], vec![Alpaca, Bybit, Okx]]),
            Scene::Stocks => dice.pick(&[vec![Alpaca], vec![Alpaca, Alpaca], vec![Alpaca, Paper]]),
            Scene::Condors if dice.chance(15) => vec![Alpaca, Alpaca],
            Scene::Condors | Scene::StocksAndCondors => vec![Alpaca],
        }
    }
}

impl<'a> World<'a> {
    pub fn new(seed: u64, cast: &'a Cast, story: &'a Story) -> World<'a> {
        let dice = Dice::new(seed);
        let scene = dice.weighted(&[
            (48, Scene::Crypto),
            (14, Scene::Stocks),
            (30, Scene::Condors),
            (5, Scene::CryptoAndCondors),
            (3, Scene::StocksAndCondors),
        ]);
        let histories = if scene.data_venue() == Some(Venue::Bybit) { &cast.crypto } else { &cast.stocks };
        let history = dice.any(histories).unwrap();
        let setup_at = history.setup.terms.as_of;
        story.true_time.set(setup_at - HEAD_START);
        let venues = Venues::new(&story.true_time, scene.markets(&dice, history));
        let venues_of_accounts = scene.venues_of_accounts(&dice);
        let has_exit_rules = scene.data_venue().is_some() && dice.chance(30);
        let has_signals = scene.data_venue().is_some() && !has_exit_rules && dice.chance(40);
        let mut world = World {
            cast,
            story,
            settings: settings(cast, &dice, &venues),
            setup_at,
            side: history.setup.terms.side,
            venues,
            weather: Weather::new(&dice, venues_of_accounts.len()),
            line: Line::default(),
            nodes: Nodes::default(),
            database: Database::new(&cast.database, &story.true_time),
            checks: Checks::default(),
            shown: Vec::new(),
            is_stormy: false,
            has_exit_rules,
            has_signals,
            sender: Sender::default(),
            happenings: World::happenings(scene, &dice),
            dice,
        };
        if has_signals {
            world.settings.setups.enabled = world.dice.chance(25);
            world.happenings.push((22, World::send_signal));
        }
        venues_of_accounts.into_iter().for_each(|venue| world.add_account(venue, scene));
        world.publish_history(history);
        world
    }

    fn add_account(&mut self, venue: Venue, scene: Scene) {
        let index = self.venues.accounts.len();
        let link = self.venues.open_account(venue, self.side);
        // A market entry then finds all that it wants, a part of it, or nothing.
        let depth = self.dice.pick(&[None, None, Some(dec!(1)), Some(dec!(0))]);
        for book in &self.venues.accounts[index].books {
            book.exchange().quirks.depth = depth;
        }
        let mut account = accounts::new(self.venues.accounts[index].id.clone(), link);
        let settings = &mut account.settings;
        settings.limits.risk_percent = "0.15".parse().unwrap();
        settings.limits.min_rr_ratio = "0".parse().unwrap();
        settings.limits.leverage = Within::of::<2>();
        if self.has_exit_rules {
            self.choose_exit_rules(&mut settings.limits);
        }
        settings.autonomy = if self.dice.chance(15) { Autonomy::Approval } else { Autonomy::Autonomous };
        if venue == Venue::Alpaca && scene.has_condors() {
            let multiple = self.dice.pick(&[None, Some(dec!(1)), Some(dec!(1)), Some(dec!(2))]);
            settings.exit_rules.exit_at_loss_multiple = multiple.map(|multiple| multiple.to_string().parse().unwrap());
            let brokerage = Brokerage::new(self.venues.untraded_book(index), new_york_date(self.now()), multiple);
            brokerage.exchange().options.fills_at_mid = self.dice.chance(70);
            self.venues.accounts[index].brokerage = Some(brokerage);
        }
        self.database.ask(async |store| store.add_account(&account).await);
    }

    fn happenings(scene: Scene, dice: &Dice) -> Vec<(i64, Happening<'a>)> {
        let always: [(i64, Happening); 5] = [
            (16, World::begin_spell),
            (10, World::approve),
            (1, |world| world.give_order_to_some(Order::Halt)),
            (dice.pick(&[0, 3]), |world| world.give_order_to_some(Order::Flatten)),
            (3, |world| world.give_order_to_some(Order::Resume)),
        ];
        let in_markets: [(i64, Happening); 4] = [
            (30, World::move_price),
            (6, |world| world.fill_part_of_an_entry()),
            (dice.pick(&[3, 14]), World::adjust),
            (dice.pick(&[4, 18]), World::act_by_hand),
        ];
        let to_condors: [(i64, Happening); 5] = [
            (30, World::trade_condor),
            (14, |world| world.move_option_quotes()),
            (16, |world| world.fill_any_condor_order()),
            (dice.pick(&[0, 16]), |world| world.assign()),
            (1, |world| world.sell_assigned_shares()),
        ];
        let to_nodes: [(i64, Happening); 5] = [
            (5, World::crash),
            (2, World::stop_cleanly),
            (3, World::pause),
            (3, World::step_clock),
            (4, World::refuse_writes),
        ];
        let troubles_nodes = dice.chance(55);
        let mut happenings = Vec::from(always);
        happenings.extend(in_markets.into_iter().filter(|_| scene.data_venue().is_some()));
        happenings.extend(to_condors.into_iter().filter(|_| scene.has_condors()));
        happenings.extend(to_nodes.into_iter().filter(|_| troubles_nodes && dice.chance(60)));
        happenings
    }

    pub fn now(&self) -> Timestamp {
        self.story.now()
    }

    pub fn run(mut self) {
        self.nodes.starts.push(self.now());
        if self.dice.chance(35) {
            // After the setup, since a market that is changing hands takes none.
            self.nodes.starts.push(self.now() + POLL * 2);
        }
        self.run_nodes();
        self.drain_line();
        self.check();
        if self.has_exit_rules {
            self.step();
            self.fill_every_entry();
            self.calm();
            self.storm_at_a_later_close();
            self.storm_at_a_later_close();
        } else {
            self.storm();
            self.calm();
        }
        self.flatten();
        self.check_the_end();
    }

    fn storm_at_a_later_close(&mut self) {
        let Some(close) = self.skip_to_a_later_close() else { return };
        // The node warms up, so that the storm's first step is the one that reads the candle.
        while self.now() + POLL < close {
            self.step();
        }
        self.storm();
        self.calm();
    }

    fn storm(&mut self) {
        // Until there is an order there is little to break, so the first are sent in mild weather.
        self.trade_condor();
        if self.has_signals {
            self.send_each_account_an_entry();
        }
        if self.dice.chance(40) {
            self.begin_spell();
        }
        self.drain_line();
        self.is_stormy = true;
        self.step();
        if self.dice.chance(60) {
            (0..self.venues.markets.len()).for_each(|_| self.move_price());
        }
        for _ in 0..self.dice.roll(8..20) {
            for _ in 0..self.dice.roll(1..5) {
                self.dice.weighted(&self.happenings)(self);
                if self.dice.chance(50) {
                    self.drain_line();
                }
            }
            self.step();
        }
        self.is_stormy = false;
    }

    /// Called between two crossings of the line, so in the middle of some pass. The moments around a write matter most.
    pub fn interrupt(&mut self, was_write: bool) {
        if self.is_stormy && self.dice.roll(0..1_000) < if was_write { 100 } else { 8 } {
            if self.dice.chance(25) {
                self.check_claims();
            } else {
                self.dice.weighted(&self.happenings)(self);
            }
        }
    }

    /// Lets a little time pass, and checks everything.
    fn step(&mut self) {
        self.drain_line();
        let before = self.now();
        let began_at = self.setup_at - HEAD_START;
        let polls_so_far = before.duration_since(began_at).as_millis() / POLL.as_millis();
        let next_poll = began_at + POLL * i32::try_from(polls_so_far + 1).unwrap();
        let mut next = self.nodes.all_asleep_until().unwrap_or(next_poll);
        if self.is_stormy && self.dice.chance(12) {
            next = before + SignedDuration::from_millis(self.dice.roll(100..1_500));
            next = next.min(next_poll);
        }
        self.story.true_time.set(self.line.next_due().map_or(next, |due| due.min(next)).max(before));
        self.story.count("step");
        self.record_prices(before);
        self.apply_weather();
        self.run_nodes();
        self.drain_line();
        self.check();
    }

    /// The faults stop. Our records then have to come to match the venues', and every wish has to be met.
    fn calm(&mut self) {
        self.story.note("* the faults stop");
        self.weather.clear(self.now());
        self.apply_weather();
        self.heal_nodes();
        self.wait_for_duties();
    }

    fn flatten(&mut self) {
        self.give_order(Order::Flatten, 0..self.shown.len());
        self.wait_for_duties();
        if self.venues.brokerages().any(|(_, brokerage)| !brokerage.held().is_empty()) {
            self.sell_assigned_shares();
            self.wait_for_duties();
        }
    }

    fn wait_for_duties(&mut self) {
        let deadline = self.now() + LONGEST_CALM;
        self.step();
        while self.checks.duties.are_outstanding() || self.line.next_due().is_some() {
            assert!(self.now() < deadline, "the service never settles");
            self.step();
        }
    }
}

fn settings(cast: &Cast, dice: &Dice, venues: &Venues) -> Settings {
    let mut settings = Settings {
        mode: dice.weighted(&[(8, Mode::Active), (1, Mode::Shadow), (1, Mode::Deterministic)]),
        markets: venues.markets.iter().map(|market| market.id.clone()).collect(),
        ..cast.settings.clone()
    };
    if dice.chance(30) {
        settings.setups.entry = EntryModel::Market;
    }
    settings.data_urls.bybit = Some(venues.fake(Venue::Bybit).url.parse().unwrap());
    settings.service.poll_seconds = Within::try_from(POLL.as_secs()).unwrap();
    settings
}
