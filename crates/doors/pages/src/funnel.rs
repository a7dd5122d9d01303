//! How far the points of interest got, and why the rest stopped. It is counted as it happens, so it costs no scan.

use lastword_engine::readings::Feed;
use lastword_market::setup::{EndReason, PoiCounts, PoiState};
use lastword_views::words::funnel::{NOT_A_SETUP, NOT_CONFIRMED, NOT_REACHED, not_traded};
use maud::{Markup, html};

use crate::parts::empty;

/// One bar of the funnel.
struct Stage {
    name: &'static str,
    count: u64,
    /// How many went no further, for each reason.
    lost: Vec<(EndReason, u64)>,
    /// Whether those were stored as setups, so that each reason can link to a list of them.
    has_list: bool,
}

pub fn funnel<'a>(feeds: impl Iterator<Item = &'a Feed>) -> Markup {
    let mut counts = PoiCounts::default();
    for feed in feeds {
        counts.add(&feed.total);
    }
    let stages = stages(&counts);
    let most = stages.iter().map(|stage| stage.count).max().unwrap_or_default();
    if most == 0 {
        return empty("Nothing has been counted yet. The funnel fills as a watched market's candles close.");
    }
    html! {
        ol.funnel {
            @for Stage { name, count, lost, has_list } in stages {
                li {
                    span { (name) }
                    strong { (count) }
                    progress max=(most) value=(count) aria-label=(name) {}
                    span.reasons {
                        @for (reason, count) in lost {
                            @let label = format!("{count} {}", reason.in_words());
                            @if has_list {
                                a.badge href={ "/setups?outcome=" (reason) } { (label) }
                            } @else {
                                span.badge { (label) }
                            }
                        }
                    }
                }
            }
        }
    }
}

fn stages(counts: &PoiCounts) -> [Stage; 5] {
    let stage = |name, count, reasons: &[EndReason]| {
        let lost = counts.ended.iter().filter(|(reason, _)| reasons.contains(reason));
        Stage { name, count, lost: lost.map(|(reason, count)| (*reason, *count)).collect(), has_list: false }
    };
    let confirmed = stage("Confirmed by a break", counts.reaching(PoiState::Confirmed), NOT_A_SETUP);
    let setups = confirmed.count.saturating_sub(confirmed.lost.iter().map(|(_, count)| count).sum());
    [
        stage("Points of interest", counts.reaching(PoiState::Identified), NOT_REACHED),
        stage("Reached by price", counts.reaching(PoiState::Activated), NOT_CONFIRMED),
        confirmed,
        Stage { has_list: true, ..stage("Setups", setups, &not_traded()) },
        stage("Offered to accounts", counts.reaching(PoiState::Executed), &[]),
    ]
}
