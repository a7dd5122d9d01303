//! The funnel in words: each stage, and why some went no further. The command and the dashboard show these same rows.

use lastword_market::setup::EndReason::{self, *};
use lastword_research::replay::Funnel;
use schemars::JsonSchema;
use serde::Serialize;

use super::words;

const NOT_REACHED: &[EndReason] = &[NeverReached];
const NOT_CONFIRMED: &[EndReason] = &[ClosedThrough, NoConfirmation, Superseded];
/// It was confirmed, but a rule removed it or it had no baseline, and so it never became a setup.
const NOT_A_SETUP: &[EndReason] = &[
    RuleEnabled,
    RuleSides,
    RuleSessions,
    RulePoiTypes,
    RulePoiTimeframes,
    RuleRequire,
    NoEntryLevel,
    NoStopLevel,
    NoTargetLevel,
];
/// It was a setup, but no account was offered it.
const NOT_OFFERED: &[EndReason] = &[Missed, BaselineUnsound, EntryFailed, EntryRejected, PlanRejected];

/// Every reason for which a setup is not traded.
pub fn not_traded() -> Vec<EndReason> {
    [NOT_OFFERED, &[NoAccountTookIt]].concat()
}

#[derive(Serialize, JsonSchema)]
pub struct Stage {
    pub name: &'static str,
    pub count: u64,
    /// Those that went no further. None of these is zero.
    pub losses: Vec<Loss>,
}

#[derive(Serialize, JsonSchema)]
pub struct Loss {
    pub count: u64,
    pub label: String,
    /// Set if they were stored as setups, which can be listed by this outcome.
    #[schemars(with = "Option<String>")]
    pub outcome: Option<EndReason>,
}

impl Stage {
    pub fn new(name: &'static str, count: u64, losses: impl IntoIterator<Item = Loss>) -> Stage {
        Stage { name, count, losses: losses.into_iter().filter(|loss| loss.count > 0).collect() }
    }

    /// Adds whatever has neither ended here nor reached the next stage.
    fn with_rest(mut self, label: &str, next: u64) -> Stage {
        let rest = self.count.saturating_sub(next).saturating_sub(self.lost());
        self.losses.extend((rest > 0).then(|| Loss::new(rest, label)));
        self
    }

    fn lost(&self) -> u64 {
        self.losses.iter().map(|loss| loss.count).sum()
    }
}

impl Loss {
    pub fn new(count: u64, label: impl ToString) -> Loss {
        Loss { count, label: label.to_string(), outcome: None }
    }
}

/// Every stage. Those before the setups are left out if no POI was counted.
pub fn stages(funnel: &Funnel) -> Vec<Stage> {
    let mut stages = Vec::from_iter(poi_stages(funnel).into_iter().filter(|_| funnel.pois > 0));
    stages.extend(stages_from("setups", funnel));
    stages
}

pub fn poi_stages(funnel: &Funnel) -> [Stage; 3] {
    let stage = |name, count, reasons| Stage::new(name, count, ended(funnel, reasons));
    [
        stage("points of interest", funnel.pois, NOT_REACHED).with_rest("still waiting", funnel.activated),
        stage("activated", funnel.activated, NOT_CONFIRMED).with_rest("still waiting", funnel.confirmed),
        stage("confirmed by a break", funnel.confirmed, NOT_A_SETUP),
    ]
}

/// The stages from the setups on, the first of them under this name. After the offer, each account counts separately.
pub fn stages_from(name: &'static str, funnel: &Funnel) -> [Stage; 5] {
    let setups = Stage::new(name, funnel.setups, ended(funnel, NOT_OFFERED));
    let offered = funnel.setups.saturating_sub(setups.lost());
    let denials = Vec::from_iter(funnel.denials.iter().map(|(denial, count)| format!("{count} {denial}")));
    let not_ordered = [
        Loss::new(funnel.refusals, format!("denied ({})", denials.join(", "))),
        Loss::new(funnel.unapproved, "not approved"),
    ];
    let cancelled = funnel.cancelled.iter().map(|(reason, count)| Loss::new(*count, words(reason)));
    let not_filled = cancelled.chain([Loss::new(funnel.rejected, "rejected by the venue")]);
    [
        setups,
        Stage::new("offered to accounts", offered, not_ordered),
        Stage::new("orders", funnel.orders, not_filled).with_rest("still working", funnel.filled),
        Stage::new("filled", funnel.filled, []).with_rest("still open", funnel.closed),
        Stage::new("closed", funnel.closed, []),
    ]
}

fn ended(funnel: &Funnel, reasons: &[EndReason]) -> Vec<Loss> {
    let loss = |reason: &EndReason| Loss {
        count: funnel.skipped.get(reason).copied().unwrap_or_default(),
        label: reason.in_words(),
        outcome: NOT_OFFERED.contains(reason).then_some(*reason),
    };
    reasons.iter().map(loss).collect()
}
