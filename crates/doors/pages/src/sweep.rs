//! A sweep: what choosing among the variants would really have made.

use jiff::Timestamp;
use lastword_research::sweep::{CurvePoint, Fold, OutOfSample, SweepReport, SweepVerdict, SweptMarkets};
use lastword_views::{
    numbers::{float, percent_of, places},
    words::{
        sweep::{CHOSEN, OVERFITTING, UNVARIED, interval, total},
        words,
    },
};
use maud::{Markup, html};

use crate::{
    lab,
    page::{Page, Shown},
    parts::*,
    plot::{Estimate, Plot},
};

pub async fn show(page: Page) -> Shown {
    let Some(swept) = SweptMarkets::stored(page.service()).await? else {
        let how = "This database holds no sweep. Make one with `lastword sweep FILE --vary KEY=A,B,C --db sweep.db`, \
                   and serve that file with `--db`.";
        return lab::show(&page, "Sweep", "Settings tried on history.", card("Result", empty(prose(how))));
    };
    let sweep = &swept.sweep;
    let tone = match sweep.verdict {
        SweepVerdict::Edge => Tone::Good,
        SweepVerdict::NoEdgeShown => Tone::Warn,
    };
    let content = html! {
        section class={ "notice verdict " (tone) } data-verdict=(sweep.verdict) {
            h2 { "Verdict: " (words(sweep.verdict)) }
            p { (sweep.explanation()) }
            @for note in &sweep.notes { p.muted { (prose(note)) } }
        }
        (card("Out of sample", results(sweep)))
        @if !sweep.out_of_sample.curve.is_empty() { (card("Total R out of sample, with its 95% interval", curves(sweep))) }
        (card("Folds", folds(sweep)))
        (card("What one more fold would trade", html! { pre { (swept.settings_to_paste) } }))
    };
    lab::show(&page, "Sweep", prose(&swept.scope()), content)
}

fn results(sweep: &SweepReport) -> Markup {
    let row = |(name, result): (&str, &OutOfSample)| {
        [
            text(name),
            text(result.total.trades),
            signed(result.total.total_r, ""),
            maybe(result.mean_r.map(|mean| places(mean, 3))),
            maybe(interval(result)),
        ]
    };
    let rows = [(CHOSEN, &sweep.out_of_sample), (UNVARIED, &sweep.default)].map(row);
    table(["Settings", ">Trades", ">Total R", ">Mean R", ">95% interval"], rows, "")
}

fn curves(sweep: &SweepReport) -> Markup {
    let x_of = |time: Timestamp| time.as_second() as f64;
    let estimate = |point: &CurvePoint| {
        let [low, high] = [point.low, point.high].map(|bound| float(bound.unwrap_or(point.total_r)));
        Estimate { x: x_of(point.at), mean: float(point.total_r), low, high }
    };
    let chosen = Vec::from_iter(sweep.out_of_sample.curve.iter().map(estimate));
    let unvaried = Vec::from_iter(sweep.default.curve.iter().map(|point| (x_of(point.at), float(point.total_r))));
    let ends = Vec::from_iter(
        sweep.folds.first().map(|fold| fold.from).into_iter().chain(sweep.folds.last().map(|fold| fold.to)),
    );

    let bounds = chosen.iter().flat_map(|estimate| [(estimate.x, estimate.low), (estimate.x, estimate.high)]);
    let plot = Plot::around(bounds.chain(unvaried.clone()).chain(ends.iter().map(|time| (x_of(*time), 0.0))));
    let marks = html! {
        (plot.line("baseline", &unvaried))
        (plot.line_with_interval("applied", &chosen))
        @for time in &ends { (plot.label(x_of(*time), &day(*time))) }
    };
    html! {
        div.legend.solid { span.applied { (CHOSEN) } span.baseline { (UNVARIED) } }
        (plot.draw("Total R out of sample", marks))
    }
}

fn folds(sweep: &SweepReport) -> Markup {
    let row = |fold: &Fold| {
        [
            html! { span.together { (day(fold.from)) " to " (day(fold.to)) } },
            html! { code { (fold.choice) } },
            text(total(fold.in_sample)),
            text(total(fold.out_of_sample)),
            text(total(fold.default)),
        ]
    };
    let header = ["Fold", "Choice", ">On all before", ">In the fold", ">Nothing varied"];
    html! {
        (table(header, sweep.folds.iter().map(row), ""))
        @if let Some(probability) = sweep.probability_of_overfitting {
            p.muted { "Probability of overfitting: " strong { (percent_of(probability)) } ". " (OVERFITTING) }
        }
    }
}

fn day(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}
