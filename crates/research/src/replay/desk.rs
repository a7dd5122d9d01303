//! What the service's workers do with a candle, in the same order, with everything in memory.

use std::collections::BTreeSet;

use jiff::Timestamp;
use lastword_engine::perps::{DeskError, TrialNews};
use lastword_gate::{
    ids::EvaluationId,
    names::Mode,
    run::{EntryDecision, EntryRun},
};
use lastword_market::{
    Candle, CandleError, InferredTick,
    setup::{EndReason, RulesBySymbol, Scanner, SetupSettings},
    signal::Signal,
};
use lastword_perps::{
    Conclusion, Evaluation, MarketUpdate, Planned, PlannerRecord, Target, Unasked, shadow_finished, trial::Trial,
};
use lastword_store::StoreError;

use super::{
    MarketHistory, NextCandle, Onlooker, Replay, ReplayReport, TakenSetup,
    account::ReplayAccount,
    journal::{Entry, Journal},
    report::Ending,
    signals::SignalQueue,
    targets::{Managed, Targets},
};

pub(super) struct ReplayDesk<'a> {
    pub replay: &'a Replay,
    /// In the order of the histories.
    pub markets: Vec<ReplayMarket>,
    pub accounts: Vec<ReplayAccount>,
    pub journal: Journal<'a>,
    pub signals: SignalQueue<'a>,
    pub onlooker: Option<&'a mut dyn Onlooker>,
    pub now: Timestamp,
    /// Two histories of one market can give the same signal, which is evaluated once.
    evaluated: BTreeSet<EvaluationId>,
    targets: Targets<'a>,
    candles_played: usize,
}

pub(super) struct ReplayMarket {
    pub scanner: Scanner,
    open_trials: Vec<Trial>,
    /// The targets that have ended since the trials were last followed.
    ended_targets: Vec<Target>,
    /// `None` if the price step is known.
    inferred_tick: Option<InferredTick>,
    /// The close of the latest candle of any length.
    played_until: Option<Timestamp>,
    /// How many of its finer candles have been played.
    pub finer_played: usize,
}

/// What the agents said of a signal.
pub(super) struct Answers {
    pub entry: EntryRun,
    pub planned: Option<Planned>,
}

impl<'a> ReplayDesk<'a> {
    pub fn new(replay: &'a Replay, journal: Journal<'a>) -> ReplayDesk<'a> {
        let settings = &replay.settings;
        let setups = match replay.signals {
            Some(_) => SetupSettings { enabled: false, by_symbol: RulesBySymbol::default(), ..settings.setups.clone() },
            None => settings.setups.clone(),
        };
        let market = |history: &MarketHistory| ReplayMarket {
            scanner: Scanner::new(history.market.clone(), settings.levels(), setups.clone()),
            open_trials: Vec::new(),
            ended_targets: Vec::new(),
            inferred_tick: history.infers_tick.then(|| InferredTick::new(settings.levels().memory)),
            played_until: None,
            finer_played: 0,
        };
        ReplayDesk {
            replay,
            markets: replay.histories.iter().map(market).collect(),
            accounts: settings.replay_accounts.iter().map(ReplayAccount::new).collect(),
            journal,
            signals: SignalQueue::new(replay.signals.as_deref().unwrap_or_default(), &replay.histories),
            onlooker: None,
            now: Timestamp::MIN,
            evaluated: BTreeSet::new(),
            targets: Targets::new(&replay.histories),
            candles_played: 0,
        }
    }

    /// Builds each market's levels from the candles before those that are traded.
    pub fn warm_up(&mut self) -> Result<(), CandleError> {
        for (history, market) in self.replay.histories.iter().zip(&mut self.markets) {
            history.warm_up(&mut market.scanner, market.inferred_tick.as_mut())?;
        }
        Ok(())
    }

    /// Keeps an inferred price step up to date. Call it before the candle is played.
    pub fn follow_price_step(&mut self, next: &NextCandle) {
        let market = &mut self.markets[next.market];
        if let Some(inferred) = &mut market.inferred_tick {
            market.scanner.set_tick(inferred.push(next.candle, next.closed_at));
        }
    }

    pub fn agent_runs(&self) -> usize {
        self.journal.tally.agent_runs
    }

    pub fn would_signal(&self, next: &NextCandle) -> Result<bool, CandleError> {
        Ok(self.markets[next.market].scanner.clone().push(next.candle)?.is_some())
    }

    pub async fn play(&mut self, next: &NextCandle<'_>) -> Result<(), DeskError> {
        if let Some(signal) = self.take_candle(next)? {
            let skipped = Box::pin(self.on_signal(next.market, &signal)).await?;
            self.markets[next.market].scanner.conclude(&signal, skipped, self.now);
        }
        for account in &mut self.accounts {
            account.judge_exits(self.now, &mut self.journal);
        }
        self.manage(next).await;
        self.follow_trials(next.market).await;
        self.candles_played += 1;
        Ok(self.journal.write().await?)
    }

    pub async fn finish(mut self, stopped_at: Option<Timestamp>) -> Result<ReplayReport, StoreError> {
        for trial in Vec::from_iter(self.markets.iter_mut().flat_map(|market| market.open_trials.drain(..))) {
            self.end_trial(trial);
        }
        let mut scanners = Vec::from_iter(self.markets.into_iter().map(|market| market.scanner));
        let (tally, pois) = self.journal.close(self.replay, &self.accounts, &mut scanners).await?;
        let ending = Ending {
            candles: self.candles_played,
            stopped_at,
            pois,
            ticks: scanners.iter().map(|scanner| scanner.market().tick).collect(),
            equities: self.accounts.iter().map(|account| account.ledger.balance().equity).collect(),
        };
        Ok(ReplayReport::new(self.replay, tally, self.signals, &ending))
    }

    /// Fills come first, so that an entry which filled is not cancelled by the candle that filled it.
    fn take_candle(&mut self, next: &NextCandle) -> Result<Option<Signal>, CandleError> {
        let NextCandle { market, candle, closed_at } = *next;
        self.move_on_to(next);
        for account in &mut self.accounts {
            account.fill_orders(self.markets[market].scanner.market(), candle, closed_at, &mut self.journal);
        }
        let signal = self.markets[market].scanner.push(candle)?;
        if let Some(to) = self.markets[market].scanner.bitcoin_bias_flip() {
            self.targets.raise_bias_flip(to, &self.accounts, self.now, &mut self.journal);
        }
        self.review_entries(market, Some(candle));
        Ok(signal)
    }

    /// Sets the clock to a candle's close.
    pub fn move_on_to(&mut self, next: &NextCandle) {
        let played_until = self.markets[next.market].played_until.replace(next.closed_at);
        if played_until.is_some_and(|last| last < next.candle.open_time) {
            // An entry does not wait out a gap in the history, to fill after it.
            self.now = self.now.max(next.candle.open_time);
            self.review_entries(next.market, None);
        }
        self.now = next.closed_at;
    }

    pub async fn manage(&mut self, next: &NextCandle<'_>) {
        let managed = Managed {
            scanner: &self.markets[next.market].scanner,
            agents: &self.replay.agents,
            accounts: &mut self.accounts,
            journal: &mut self.journal,
        };
        let ended = self.targets.manage(next, managed).await;
        self.markets[next.market].ended_targets.extend(ended);
    }

    fn review_entries(&mut self, market: usize, candle: Option<&Candle>) {
        let update = MarketUpdate { scanner: &self.markets[market].scanner, candle };
        for account in &mut self.accounts {
            account.review_entries(update, self.now, &mut self.journal);
        }
    }

    /// Evaluates a signal, and offers it to every account. Returns why it was not traded.
    pub async fn on_signal(&mut self, market: usize, signal: &Signal) -> Result<Option<EndReason>, StoreError> {
        if !self.evaluated.insert(signal.id().clone()) {
            return Ok(None);
        }
        let mode = self.replay.settings.mode.on(signal.context.terms.venue);
        let answers = self.ask(signal, mode).await?;
        let evaluation = match &answers {
            Ok(answers) => Evaluation::of(signal, mode, &answers.entry, answers.planned.as_ref(), self.now),
            Err(why) => Evaluation::unasked(signal, mode, *why, self.now),
        };
        if let Ok(answers) = &answers {
            self.show_setup(market, signal, &answers.entry).await?;
        }
        let offer = evaluation.offer.clone();
        self.targets.arm(market, &evaluation.targets, evaluation.row.side);
        if let Some(record) = &evaluation.planner {
            self.start_trial(market, record);
        }
        self.journal.note(Entry::Evaluation(evaluation.into()));

        let skipped = match offer {
            Err(reason) => Some(reason),
            Ok(offer) => {
                let mut was_taken = false;
                for account in &mut self.accounts {
                    was_taken |= account.offer(&offer, self.now, &mut self.journal);
                }
                let conclusion = Conclusion::of(signal.id(), was_taken, self.now);
                let skipped = conclusion.skipped;
                self.journal.note(Entry::Conclusion(conclusion.into()));
                skipped
            }
        };

        if let (Mode::Shadow, Ok(Answers { entry, planned: Some(planned) })) = (mode, &answers) {
            let record = PlannerRecord::new(signal, entry, planned);
            self.start_trial(market, &record);
            self.journal.note(Entry::ShadowRun(record.into()));
            self.journal.record(shadow_finished(signal, &planned.verdict, self.now));
        }
        Ok(skipped)
    }

    /// History's clock stands still meanwhile, so a shadow run is over as soon as the Entry Agent's.
    async fn ask(&self, signal: &Signal, mode: Mode) -> Result<Result<Answers, Unasked>, StoreError> {
        if let Some(why) = Unasked::of(signal, Timestamp::MIN, self.now) {
            return Ok(Err(why));
        }
        if let Some(stored) = &self.replay.stored_answers {
            return Ok(stored.to(signal).await?.ok_or(Unasked::NoStoredAnswer));
        }
        let agents = &self.replay.agents;
        let spending = &self.journal.spending;
        let planning = async {
            if mode == Mode::Deterministic { None } else { Some(agents.plan(signal, spending, self.now).await) }
        };
        let (entry, planned) = tokio::join!(agents.decide_entry(signal, spending, self.now), planning);
        Ok(Ok(Answers { entry, planned }))
    }

    /// Only a database's report shows a planner's trials.
    fn start_trial(&mut self, market: usize, record: &PlannerRecord) {
        if self.journal.is_stored() {
            self.markets[market].open_trials.push(record.trial.clone());
        }
    }

    async fn follow_trials(&mut self, market: usize) {
        let ReplayMarket { scanner, open_trials, ended_targets, .. } = &mut self.markets[market];
        for trial in open_trials.iter_mut() {
            if self.onlooker.is_some() {
                // An onlooker's plans are scored without management.
                trial.follow(scanner);
                continue;
            }
            let is_its_own = |target: &&Target| target.evaluation_id == trial.key.evaluation_id;
            let targets = Vec::from_iter(ended_targets.iter().filter(is_its_own).cloned());
            let news = TrialNews { bias_flip: self.targets.last_flip, targets: &targets };
            self.replay.agents.follow_trial(trial, scanner, news).await;
        }
        ended_targets.clear();
        for ended in Vec::from_iter(open_trials.extract_if(.., |trial| !trial.is_open())) {
            self.end_trial(ended);
        }
    }

    fn end_trial(&mut self, trial: Trial) {
        match &mut self.onlooker {
            Some(onlooker) => onlooker.on_result(&trial),
            None => self.journal.note(Entry::Trial(trial.into())),
        }
    }

    /// Follows the onlooker's plans for a setup, if a planner's would be scored.
    async fn show_setup(&mut self, market: usize, signal: &Signal, entry: &EntryRun) -> Result<(), StoreError> {
        let terms = &signal.context.terms;
        let is_scored = entry.decision == EntryDecision::Take && Mode::Active.on(terms.venue) == Mode::Active;
        let Some(onlooker) = self.onlooker.as_mut().filter(|_| is_scored) else { return Ok(()) };
        let candles = &self.replay.histories[market].candles;
        let future = &candles[candles.partition_point(|candle| candle.open_time < terms.as_of)..];
        let trials = onlooker.on_setup(TakenSetup { signal, entry, future }).await?;
        self.markets[market].open_trials.extend(trials);
        Ok(())
    }
}
