//! Small plots as SVG. Marks are placed by percentage, so a plot fits any width while its text keeps its size.

use std::ops::Range;

use maud::{Markup, html};

/// An x and a y, in the data's own units.
pub type Point = (f64, f64);

/// A mean at some x, with its interval.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub x: f64,
    pub mean: f64,
    pub low: f64,
    pub high: f64,
}

/// The part of the plane that is in view.
pub struct Plot {
    x: Range<f64>,
    y: Range<f64>,
}

impl Plot {
    /// A view that is wide enough for the points, and always has zero in it.
    pub fn around(points: impl IntoIterator<Item = Point>) -> Plot {
        let mut x = f64::MAX..f64::MIN;
        let mut y = 0.0_f64..0.0_f64;
        for (across, up) in points {
            x = x.start.min(across)..x.end.max(across);
            y = y.start.min(up)..y.end.max(up);
        }
        let margin = ((y.end - y.start) * 0.12).max(1e-9);
        Plot { x: x.start..x.end.max(x.start + 1e-9), y: y.start - margin..y.end + margin }
    }

    /// A view for estimates that run from left to right. The first third may reach out of it, since an early interval is
    /// so wide that it would flatten the rest.
    pub fn around_estimates(estimates: &[Estimate]) -> Plot {
        let (early, late) = estimates.split_at(estimates.len() / 3);
        let bounds = late.iter().flat_map(|estimate| [(estimate.x, estimate.low), (estimate.x, estimate.high)]);
        Plot::around(early.iter().map(|estimate| (estimate.x, 0.0)).chain(bounds))
    }

    /// The whole plot: its grid, with `marks` over it.
    pub fn draw(&self, description: &str, marks: Markup) -> Markup {
        html! {
            div.plot {
                svg role="img" aria-label=(description) {
                    @for value in ticks(&self.y) {
                        @let down = self.down(value);
                        line class=(if value == 0.0 { "zero" } else { "grid" }) x1="0" x2="100%" y1=(down) y2=(down) {}
                        text x="-8" y=(down) dy="4" text-anchor="end" { (value) }
                    }
                    (marks)
                }
            }
        }
    }

    /// A line through the points. `class` gives its colour.
    pub fn line(&self, class: &str, points: &[Point]) -> Markup {
        stretched(self.polyline(class, points))
    }

    /// The same, with its gains and losses shaded.
    pub fn shaded_line(&self, class: &str, points: &[Point]) -> Markup {
        let area = |side_of_zero: fn(f64, f64) -> f64| {
            let mut outline = vec![(self.x.start, 0.0)];
            outline.extend(with_crossings(points).into_iter().map(|(x, y)| (x, side_of_zero(y, 0.0))));
            outline.push((self.x.end, 0.0));
            self.path(&outline)
        };
        stretched(html! {
            polygon.gain points=(area(f64::max)) {}
            polygon.loss points=(area(f64::min)) {}
            (self.polyline(class, points))
        })
    }

    /// A line through the means, in a band for their intervals. What reaches out of view runs along its edge.
    pub fn line_with_interval(&self, class: &str, estimates: &[Estimate]) -> Markup {
        let in_view = |x: f64, y: f64| (x, y.max(self.y.start).min(self.y.end));
        let means = Vec::from_iter(estimates.iter().map(|estimate| in_view(estimate.x, estimate.mean)));
        let top = estimates.iter().map(|estimate| in_view(estimate.x, estimate.high));
        let bottom = estimates.iter().rev().map(|estimate| in_view(estimate.x, estimate.low));
        stretched(html! {
            polygon class={ "band " (class) } points=(self.path(&Vec::from_iter(top.chain(bottom)))) {}
            (self.polyline(class, &means))
        })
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

    /// A label under the x axis.
    pub fn label(&self, x: f64, label: &str) -> Markup {
        html! { text x=(self.across(x)) y="100%" dy="16" text-anchor=(self.anchor(x)) { (label) } }
    }

    /// Round numbers under the x axis.
    pub fn numbered(&self) -> Markup {
        html! { @for x in ticks(&self.x) { (self.label(x, &x.to_string())) } }
    }

    fn polyline(&self, class: &str, points: &[Point]) -> Markup {
        html! { polyline class=(class) points=(self.path(points)) {} }
    }

    fn path(&self, points: &[Point]) -> String {
        let placed = points.iter().map(|(x, y)| format!("{:.2},{:.2}", self.across_by(*x), self.down_by(*y)));
        Vec::from_iter(placed).join(" ")
    }

    /// How to align a label, so that one near an edge stays in view.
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
    let first = (range.start / step).ceil();
    let end = range.end;
    // Rounding clears floating-point dust, and adding zero turns -0 into 0.

    (0..6)
        .map(move |count| ((first + f64::from(count)) * step * 1e6).round() / 1e6 + 0.0)
        .take_while(move |value| *value <= end)
}

/// Shapes placed from 0 to 100 each way, stretched over the plot.
fn stretched(shapes: Markup) -> Markup {
    html! { svg viewBox="0 0 100 100" preserveAspectRatio="none" { (shapes) } }
}

/// The same line, with a point added wherever it crosses zero.
fn with_crossings(points: &[Point]) -> Vec<Point> {
    let mut line = Vec::<Point>::new();
    for &(x, y) in points {
        if let Some(&(last_x, last_y)) = line.last()
            && last_y * y < 0.0
        {
            line.push((last_x + (x - last_x) * last_y / (last_y - y), 0.0));
        }
        line.push((x, y));
    }
    line
}
