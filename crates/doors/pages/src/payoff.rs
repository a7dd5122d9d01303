//! A condor's result at expiry, as a plot.

use lastword_gate::options::{Held, PerShare};
use maud::{Markup, html};

use crate::plot::Plot;

/// The plot and its caption. It is wide enough for the long strikes and for `spot`.
pub fn payoff(held: &Held, spot: Option<PerShare>) -> Markup {
    let condor = &held.condor;
    let strikes = condor.opening_legs(None).into_iter().map(|leg| leg.symbol.strike);
    let mut corners: Vec<_> = strikes.chain(spot).collect();
    corners.sort();
    let low = corners.first().copied().unwrap_or_default();
    let high = corners.last().copied().unwrap_or_default();
    let margin = PerShare::from_units((high - low).units() / 5);
    let corners = [low - margin].into_iter().chain(corners).chain([high + margin]);
    let points: Vec<_> = corners.map(|price| (price.to_f64(), held.result_at_expiry(price).to_f64())).collect();
    let plot = Plot::around(points.iter().copied());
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
            @if condor.first_expiry() != condor.last_expiry() {
                " Its sides expire apart, so each can lose in turn, which this does not show."
            }
        }
    }
}
