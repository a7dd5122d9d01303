//! A condor's result at expiry, as a plot.

use lastword_gate::options::{Condor, Held, PerShare};
use maud::{Markup, html};

use crate::plot::Plot;

/// The plot and its caption. It is wide enough for the long strikes and for `spot`.
pub fn payoff(held: &Held, spot: Option<PerShare>) -> Markup {
    let Condor { put, call, .. } = held.condor;
    let low = spot.map_or(put.long, |spot| spot.min(put.long));
    let high = spot.map_or(call.long, |spot| spot.max(call.long));
    let margin = PerShare::from_units((high - low).units() / 5);
    let corners = [low - margin, put.long, put.short, call.short, call.long, high + margin];
    let points = corners.map(|price| (price.to_f64(), held.result_at_expiry(price).to_f64()));
    let plot = Plot::around(points);
    let marks = html! {
        (plot.shaded_line("applied", &points))
        @for price in held.break_evens() { (plot.upright("even", price.to_f64(), 1, &format!("break-even {price}"))) }
        @if let Some(spot) = spot { (plot.upright("spot", spot.to_f64(), 0, &format!("spot {spot}"))) }
        (plot.numbered())
    };
    html! {
        (plot.draw("The result at expiry, by the underlying's price", marks))
        p.muted {
            "The result at expiry in USD, before fees."
            @if put.expiry != call.expiry {
                " Its sides expire apart, so each can lose in turn, which this does not show."
            }
        }
    }
}
