//! Small plots as SVG. Marks are placed by percentage, so a plot fits any width while its text keeps its size.

use std::ops::Range;

use maud::{Markup, html};

pub struct Plot {
    x: Range<f64>,
    y: Range<f64>,
}

impl Plot {
    /// Wide enough for the points, and always with zero in view.
    pub fn around(points: impl IntoIterator<Item = (f64, f64)>) -> Plot {
        let (mut x, mut y) = (f64::MAX..f64::MIN, 0.0_f64..0.0_f64);
        for (across, up) in points {
            (x, y) = (x.start.min(across)..x.end.max(across), y.start.min(up)..y.end.max(up));
        }
        let margin = ((y.end - y.start) * 0.12).max(1e-9);
        Plot { x: x.start..x.end.max(x.start + 1e-9), y: y.start - margin..y.end + margin }
    }

    pub fn draw(&self, description: &str, marks: Markup) -> Markup {
        html! {
            div.plot { svg role="img" aria-label=(description) {
                @for value in ticks(&self.y) {
                    line class=(if value == 0.0 { "zero" } else { "grid" }) x1="0" x2="100%" y1=(self.down(value)) y2=(self.down(value)) {}
                    text x="-8" y=(self.down(value)) dy="4" text-anchor="end" { (value) }
                }
                (marks)
            } }
        }
    }

    /// `class` gives its colour. With `is_filled`, gains and losses are shaded.
    pub fn line(&self, class: &str, points: &[(f64, f64)], is_filled: bool) -> Markup {
        let path = |points: &mut dyn Iterator<Item = (f64, f64)>| {
            Vec::from_iter(points.map(|(x, y)| format!("{:.2},{:.2}", self.across_by(x), self.down_by(y)))).join(" ")
        };
        let crossed = with_crossings(points);
        let area = |keep: fn(f64, f64) -> f64| {
            path(
                &mut [(self.x.start, 0.0)]
                    .into_iter()
                    .chain(crossed.iter().map(|(x, y)| (*x, keep(*y, 0.0))))
                    .chain([(self.x.end, 0.0)]),
            )
        };
        html! {
            svg viewBox="0 0 100 100" preserveAspectRatio="none" {
                @if is_filled { polygon.gain points=(area(f64::max)) {} polygon.loss points=(area(f64::min)) {} }
                polyline class=(class) points=(path(&mut points.iter().copied())) {}
            }
        }
    }

    /// A labelled upright line. Labels on different `row`s cannot collide.
    pub fn upright(&self, class: &str, x: f64, row: i32, label: &str) -> Markup {
        html! {
            g class=(class) {
                line x1=(self.across(x)) x2=(self.across(x)) y1=(row * 14 - 14) y2="100%" {}
                text x=(self.across(x)) y=(row * 14 - 18) text-anchor=(self.anchor(x)) { (label) }
            }
        }
    }

    pub fn label(&self, x: f64, label: &str) -> Markup {
        html! { text x=(self.across(x)) y="100%" dy="16" text-anchor=(self.anchor(x)) { (label) } }
    }

    pub fn numbered(&self) -> Markup {
        html! { @for x in ticks(&self.x) { (self.label(x, &x.to_string())) } }
    }

    fn anchor(&self, x: f64) -> &'static str {
        match self.across_by(x) {
            ..8.0 => "start",
            92.0.. => "end",
            _ => "middle",
        }
    }

    fn across_by(&self, x: f64) -> f64 {
        100.0 * (x - self.x.start) / (self.x.end - self.x.start)
    }

    fn down_by(&self, y: f64) -> f64 {
        100.0 * (self.y.end - y) / (self.y.end - self.y.start)
    }

    fn across(&self, x: f64) -> String {
        format!("{:.2}%", self.across_by(x))
    }

    fn down(&self, y: f64) -> String {
        format!("{:.2}%", self.down_by(y))
    }
}

/// Up to six round numbers.
fn ticks(range: &Range<f64>) -> impl Iterator<Item = f64> {
    let rough = (range.end - range.start) / 5.0;
    let power = 10_f64.powf(rough.log10().floor());
    let step = [1.0, 2.0, 5.0]
        .into_iter()
        .map(|multiple| multiple * power)
        .find(|step| *step >= rough)
        .unwrap_or(10.0 * power);
    let (first, end) = ((range.start / step).ceil(), range.end);
    (0..6)
        .map(move |count| ((first + f64::from(count)) * step * 1e6).round() / 1e6 + 0.0)
        .take_while(move |value| *value <= end)
}

fn with_crossings(points: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let crossing = |pair: &[(f64, f64)]| {
        let ((x0, y0), (x1, y1)) = (pair[0], pair[1]);
        (y0 * y1 < 0.0).then(|| (x0 + (x1 - x0) * y0 / (y0 - y1), 0.0)).into_iter().chain([pair[1]])
    };
    points.first().copied().into_iter().chain(points.windows(2).flat_map(crossing)).collect()
}
