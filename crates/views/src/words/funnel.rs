//! The reasons for which a point of interest goes no further, by the stage of the funnel at which it stops.

use lastword_market::setup::EndReason::{self, *};

pub const NOT_REACHED: &[EndReason] = &[NeverReached];
pub const NOT_CONFIRMED: &[EndReason] = &[ClosedThrough, NoConfirmation, Superseded];
/// It was confirmed, but a rule removed it or it had no baseline, and so it never became a setup.
pub const NOT_A_SETUP: &[EndReason] = &[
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
pub const NOT_OFFERED: &[EndReason] = &[Missed, BaselineUnsound, EntryFailed, EntryRejected, PlanRejected];

/// Every reason for which a setup is not traded.
pub fn not_traded() -> Vec<EndReason> {
    [NOT_OFFERED, &[NoAccountTookIt]].concat()
}
