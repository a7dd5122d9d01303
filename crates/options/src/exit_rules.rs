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
