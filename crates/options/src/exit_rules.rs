//! The owner's standing exit rules.

use jiff::Timestamp;
use lastword_gate::{
    number::Within,
    options::{NetCredit, Usd},
    units::{Percent, Ratio},
};
use serde::{Deserialize, Serialize};

use crate::{Chain, Position, Valuation, monitor::Alert};

lastword_gate::named_by_serde!(ExitRule);

/// Each is named as its setting is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ExitRule {
    #[serde(rename = "exit_before_delivery")]
    BeforeDelivery,
    #[serde(rename = "exit_at_loss_multiple")]
    AtLoss,
    #[serde(rename = "exit_when_tested")]
    WhenTested,
    #[serde(rename = "exit_at_dte")]
    AtDte,
    #[serde(rename = "exit_at_profit_percent")]
    AtProfit,
}

/// The owner's yes to an exit, given in advance.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExitRules {
    /// Of the opening credit, or of the accumulated credit if rolls have made that larger.
    pub exit_at_profit_percent: Option<Percent>,
    /// Of the opening credit.
    pub exit_at_loss_multiple: Option<Ratio>,
    pub exit_at_dte: Option<Within<0, 1000>>,
    pub exit_when_tested: bool,
    /// Expiring between a spread's strikes delivers shares that nothing hedges.
    pub exit_before_delivery: bool,
}

/// A saved strategy's exit rules. A position takes them with it when it opens, and they are approved with its entry.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StrategyRules {
    pub exit_at_profit_percent: Option<Percent>,
    pub exit_at_loss_multiple: Option<Ratio>,
    pub exit_at_dte: Option<Within<0, 1000>>,
    pub exit_when_tested: bool,
}

impl StrategyRules {
    pub fn without(mut self, rule: ExitRule) -> StrategyRules {
        match rule {
            ExitRule::AtProfit => self.exit_at_profit_percent = None,
            ExitRule::AtLoss => self.exit_at_loss_multiple = None,
            ExitRule::AtDte => self.exit_at_dte = None,
            ExitRule::WhenTested => self.exit_when_tested = false,
            ExitRule::BeforeDelivery => {}
        }
        self
    }

    /// These, with `base` for each that is off.
    pub fn over(self, base: StrategyRules) -> StrategyRules {
        StrategyRules {
            exit_at_profit_percent: self.exit_at_profit_percent.or(base.exit_at_profit_percent),
            exit_at_loss_multiple: self.exit_at_loss_multiple.or(base.exit_at_loss_multiple),
            exit_at_dte: self.exit_at_dte.or(base.exit_at_dte),
            exit_when_tested: self.exit_when_tested || base.exit_when_tested,
        }
    }

    /// These, where nothing else applies.
    pub fn alone(&self) -> ExitRules {
        let StrategyRules { exit_at_profit_percent, exit_at_loss_multiple, exit_at_dte, exit_when_tested } = *self;
        let exit_before_delivery = false;
        ExitRules { exit_at_profit_percent, exit_at_loss_multiple, exit_at_dte, exit_when_tested, exit_before_delivery }
    }
}

impl Default for ExitRules {
    fn default() -> Self {
        ExitRules {
            exit_at_profit_percent: None,
            exit_at_loss_multiple: None,
            exit_at_dte: None,
            exit_when_tested: false,
            exit_before_delivery: true,
        }
    }
}

impl ExitRules {
    /// The account's rules with a strategy's. The strategy's profit target is the one that counts. Of two rules that
    /// protect, the sooner does, so that an agent's strategy cannot loosen the owner's.
    pub fn with(&self, own: &StrategyRules) -> ExitRules {
        let stops = [self.exit_at_loss_multiple, own.exit_at_loss_multiple].into_iter().flatten();
        ExitRules {
            exit_at_profit_percent: own.exit_at_profit_percent.or(self.exit_at_profit_percent),
            exit_at_loss_multiple: stops.filter(|times| !times.get().is_zero()).min_by_key(|times| times.get()),
            exit_at_dte: self.exit_at_dte.max(own.exit_at_dte),
            exit_when_tested: self.exit_when_tested || own.exit_when_tested,
            exit_before_delivery: self.exit_before_delivery,
        }
    }

    /// The rules that apply to one of the account's positions.
    pub fn for_position(&self, position: &Position) -> ExitRules {
        position.opened_with.as_ref().map_or(*self, |strategy| self.with(&strategy.rules))
    }

    /// When each rule that is on closes, such as `at 21 DTE`.
    pub fn in_words(&self) -> Vec<String> {
        let rules = [
            self.exit_at_profit_percent.map(|percent| format!("at {percent}% of the credit")),
            self.exit_at_loss_multiple.map(|times| format!("at a loss of {times} times the credit")),
            self.exit_at_dte.map(|days| format!("at {days} DTE")),
            self.exit_when_tested.then(|| "when a short strike is tested".into()),
            self.exit_before_delivery.then(|| "on the last day if it delivers shares".into()),
        ];
        rules.into_iter().flatten().collect()
    }

    /// The rules that are set to 0, which would close a condor as soon as it opened. They count as off.
    pub fn set_to_zero(&self) -> Vec<ExitRule> {
        let settings = [
            (ExitRule::AtLoss, self.exit_at_loss_multiple.map(Ratio::get)),
            (ExitRule::AtProfit, self.exit_at_profit_percent.map(Percent::get)),
        ];
        let zeros = settings.into_iter().filter(|(_, value)| value.is_some_and(|value| value.is_zero()));
        zeros.map(|(rule, _)| rule).collect()
    }

    /// The first rule that says to close. The profit rule comes last, since it alone limits the price.
    pub fn due(&self, position: &Position, valuation: &Valuation) -> Option<ExitRule> {
        let has = |alert| valuation.alerts.contains(&alert);
        let delivers_shares = position.held.condor.root.delivers_shares();
        let has_lost = valuation.gain.zip(self.stop_loss(position)).is_some_and(|(gain, stop)| -gain >= stop);
        let has_earned = valuation.gain.zip(self.profit_target(position)).is_some_and(|(gain, target)| gain >= target);
        let is_late = self.exit_at_dte.is_some_and(|days| valuation.dte <= days.get().cast_signed());
        let rules = [
            (ExitRule::BeforeDelivery, self.exit_before_delivery && has(Alert::LastDay) && delivers_shares),
            (ExitRule::AtLoss, has_lost),
            (ExitRule::WhenTested, self.exit_when_tested && (has(Alert::PutTested) || has(Alert::CallTested))),
            (ExitRule::AtDte, position.held.is_whole() && is_late),
            (ExitRule::AtProfit, has_earned),
        ];
        rules.into_iter().find(|(_, applies)| *applies).map(|(rule, _)| rule)
    }

    /// What the proposer of a trade should know about the rules, given the position that the trade would leave.
    pub fn warnings(&self, position: &Position, chain: &Chain, now: Timestamp) -> Vec<String> {
        let mut warnings = Vec::new();
        if let Some(rule) = self.due(position, &position.valuation(chain, now)) {
            warnings.push(format!("The standing rule {rule} would close it at once."));
        }
        if let Some(stop) = self.stop_loss(position).filter(|stop| *stop > position.held.max_loss()) {
            let rule = ExitRule::AtLoss;
            warnings.push(format!("The standing rule {rule} can never fire: it waits for a loss of {stop} USD."));
        }
        if self.profit_price(position).is_some_and(|price| price > -NetCredit::ONE_CENT) {
            let rule = ExitRule::AtProfit;
            warnings.push(format!("The standing rule {rule} can never fire: no price leaves that profit."));
        }
        warnings
    }

    /// The worst price at which closing still leaves the profit that the rule asks for.
    pub(crate) fn profit_price(&self, position: &Position) -> Option<NetCredit> {
        let may_spend = position.held.cash - self.profit_target(position)?;
        Some((-may_spend.per_share(position.held.qty)).up_to_cent())
    }

    pub(crate) fn agree_on(&self, rule: ExitRule, other: &ExitRules) -> bool {
        match rule {
            ExitRule::BeforeDelivery => self.exit_before_delivery == other.exit_before_delivery,
            ExitRule::AtLoss => self.exit_at_loss_multiple == other.exit_at_loss_multiple,
            ExitRule::WhenTested => self.exit_when_tested == other.exit_when_tested,
            ExitRule::AtDte => self.exit_at_dte == other.exit_at_dte,
            ExitRule::AtProfit => self.exit_at_profit_percent == other.exit_at_profit_percent,
        }
    }

    fn stop_loss(&self, position: &Position) -> Option<Usd> {
        let loss = position.loss_basis().to_decimal().saturating_mul(self.exit_at_loss_multiple?.get());
        Usd::at_least(loss).filter(|loss| *loss > Usd::ZERO)
    }

    fn profit_target(&self, position: &Position) -> Option<Usd> {
        let profit = self.exit_at_profit_percent?.of(position.profit_basis().to_decimal());
        Usd::at_least(profit).filter(|profit| *profit > Usd::ZERO)
    }
}
