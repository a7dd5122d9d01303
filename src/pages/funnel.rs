//! How far the points of interest got, and why the rest stopped. It is counted as it happens, so it costs no scan.

use lastword_engine::readings::Feed;
use lastword_market::setup::{EndReason::*, PoiCounts, PoiState};
use maud::{Markup, html};

use super::parts::empty;
use crate::render::words;

pub fn funnel<'a>(feeds: impl Iterator<Item = &'a Feed>) -> Markup {
    let mut counts = PoiCounts::default();
    feeds.for_each(|feed| counts.add(&feed.total));
    let ended = |reasons: &[_]| {
        Vec::from_iter(
            counts
                .ended
                .iter()
                .filter(|(reason, _)| reasons.contains(*reason))
                .map(|(reason, count)| (*reason, *count)),
        )
    };
    let confirmed = counts.reaching(PoiState::Confirmed);
    let setups = confirmed.saturating_sub(ended(&[NoStopLevel, NoTargetLevel]).iter().map(|(_, count)| count).sum());
    let stages = [
        ("Points of interest", counts.reaching(PoiState::Identified), ended(&[NeverReached]), false),
        (
            "Reached by price",
            counts.reaching(PoiState::Activated),
            ended(&[ClosedThrough, NoConfirmation, Superseded]),
            false,
        ),
        ("Confirmed by a break", confirmed, ended(&[NoStopLevel, NoTargetLevel]), false),
        (
            "Setups",
            setups,
            ended(&[Missed, BaselineUnsound, EntryFailed, EntryRejected, PlanRejected, NoAccountTookIt]),
            true,
        ),
        ("Offered to accounts", counts.reaching(PoiState::Executed), Vec::new(), false),
    ];
    let most = stages.iter().map(|(_, count, ..)| *count).max().unwrap_or_default();
    html! {
        @if most == 0 { (empty("Nothing has been counted yet. The funnel fills as a watched market's candles close.")) } @else {
            ol.funnel { @for (name, count, lost, has_list) in stages { li {
                span { (name) } strong { (count) } progress max=(most) value=(count) aria-label=(name) {}
                span.reasons { @for (reason, count) in lost {
                    @if has_list { a.badge href={ "/setups?outcome=" (reason) } { (count) " " (words(reason)) } }
                    @else { span.badge { (count) " " (words(reason)) } }
                } }
            } } }
        }
    }
}
