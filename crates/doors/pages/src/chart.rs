//! A candle chart, as data for the script in `assets/chart.js`, which only lays it out.

use jiff::Timestamp;
use lastword_gate::{bracket::Bracket, units::Price};
use lastword_perps::LiveOrder;
use lastword_views::numbers::float;
use maud::{Markup, html};
use serde::Serialize;
use serde_json::json;

/// Times are seconds since 1970. A `kind` is a class in the style sheet.
#[derive(Default, Serialize)]
pub struct Chart {
    /// Each is its open time, and then its open, high, low and close.
    pub candles: Vec<[f64; 5]>,
    pub places: u32,
    /// The price that is tagged on the axis.
    pub price: f64,
    /// When its setup confirmed. A chart with none opens on its latest candles.
    pub at: Option<i64>,
    /// Whether it should open with its latest candle in view, however long ago the setup was.
    pub is_live: bool,
    pub zones: Vec<Zone>,
    pub plans: Vec<Plan>,
    /// The most important first, since a label that finds no room is left out.
    pub lines: Vec<Line>,
    pub marks: Vec<Mark>,
}

#[derive(Serialize)]
pub struct Zone {
    pub kind: &'static str,
    pub label: String,
    pub from: i64,
    /// `None` runs on to the edge.
    pub to: Option<i64>,
    pub bottom: f64,
    pub top: f64,
}

/// A stop and a target, in a lane of their own beside the candles.
#[derive(Serialize)]
pub struct Plan {
    kind: &'static str,
    label: &'static str,
    stop: Option<f64>,
    target: Option<f64>,
    /// If not, it has no risk or reward to shade.
    is_in_order: bool,
}

#[derive(Serialize)]
pub struct Line {
    kind: &'static str,
    label: String,
    price: f64,
    /// The scale is widened to keep it in view.
    is_pinned: bool,
}

#[derive(PartialEq, Serialize)]
pub struct Mark {
    at: i64,
    price: f64,
    label: String,
}

impl Chart {
    /// `legend` has each class with its name.
    pub fn show(&self, subject: &str, legend: &[(&str, &str)]) -> Markup {
        let description = format!("{subject}. Drag or use the arrow keys to pan, and use plus and minus to zoom.");
        html! {
            div.row.spread {
                p.legend { @for (class, name) in legend { span class=(class) { (name) } } }
                div.segments {
                    button type="button" data-chart-key="-" aria-label="Zoom out" { "−" }
                    button type="button" data-chart-key="+" aria-label="Zoom in" { "+" }
                    button type="button" data-chart-key="0" { "Reset" }
                }
            }
            p.readout {}
            div.chart #chart data-chart=(json!(self)) tabindex="0" role="img" aria-label=(description) {}
        }
    }
}

impl Plan {
    pub fn new(kind: &'static str, label: &'static str, levels: Option<Bracket>) -> Plan {
        Plan {
            kind,
            label,
            stop: levels.map(|levels| number(levels.stop_loss)),
            target: levels.map(|levels| number(levels.take_profit)),
            is_in_order: levels.is_some_and(|levels| levels.is_in_order()),
        }
    }
}

impl Line {
    pub fn new(kind: &'static str, price: Price, label: impl Into<String>) -> Line {
        Line { kind, label: label.into(), price: number(price), is_pinned: false }
    }

    fn pinned(self) -> Line {
        Line { is_pinned: true, ..self }
    }
}

impl Mark {
    pub fn new(at: Timestamp, price: Price, label: impl Into<String>) -> Mark {
        Mark { at: at.as_second(), price: number(price), label: label.into() }
    }
}

/// An order's entry, stop and target, as they are now. A stop that the venue has not lately shown says so.
pub fn order_lines(live: &LiveOrder) -> Vec<Line> {
    let held = live.held().bracket;
    let entry = match live.state.life.fill() {
        Some(fill) => Line::new("held", fill.price, format!("{} position", held.side.pick("long", "short"))),
        None => Line::new("held", held.entry, format!("{} entry, working", held.side.pick("long", "short"))),
    };
    let stop = match live.protection().map(|protection| (protection.confirmed_stop(), protection.name())) {
        None => Line::new("stop", held.stop_loss, "stop"),
        Some((Some(confirmed), _)) => Line::new("stop", confirmed, "stop"),
        Some((None, state)) => Line::new("stop", held.stop_loss, format!("stop {}", state.to_uppercase())),
    };
    [stop, entry, Line::new("target", held.take_profit, "target")].map(Line::pinned).into()
}

/// `prices` are its open, high, low and close.
pub fn candle(open_time: Timestamp, prices: [Price; 4]) -> [f64; 5] {
    let [open, high, low, close] = prices.map(number);
    [open_time.as_second() as f64, open, high, low, close]
}

pub fn number(price: Price) -> f64 {
    float(price.get())
}
