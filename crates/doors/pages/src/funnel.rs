//! How far the points of interest got, and why the rest stopped. Its rows are those that `replay` prints.

use lastword_market::setup::EndReason;
use lastword_views::words::funnel::{Loss, Stage};
use maud::{Markup, html};

use crate::parts::{empty, prose};

/// `signals` is how many of the setups came from no POI. `list_of` gives the address of those with an outcome.
pub fn funnel(stages: &[Stage], signals: u64, list_of: impl Fn(EndReason) -> String) -> Markup {
    let most = stages.iter().map(|stage| stage.count).max().unwrap_or_default();
    if most == 0 {
        return empty("Nothing has been counted here. The funnel fills as a watched market's candles close.");
    }
    html! {
        ol.funnel {
            @for Stage { name, count, losses } in stages {
                li {
                    span.name { (name) }
                    strong { (count) }
                    progress max=(most) value=(count) aria-label=(name) {}
                    span.reasons {
                        @for Loss { count, label, outcome } in losses {
                            @match outcome {
                                Some(reason) => a.badge href=(list_of(*reason)) { (count) " " (label) },
                                None => span.badge { (count) " " (prose(label)) },
                            }
                        }
                    }
                }
            }
        }
        p.muted {
            "Beside each stage are those that went no further. After the offer, each of your accounts counts separately."
            @if signals > 0 { " Of the setups, " (signals) " are your own signals, which come from no POI." }
        }
    }
}
