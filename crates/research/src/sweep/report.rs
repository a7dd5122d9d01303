//! What a sweep found. It holds no wall-clock time, so the same sweep gives the same bytes.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::Variant;

lastword_gate::named_by_serde!(SweepVerdict);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SweepReport {
    pub verdict: SweepVerdict,
    /// What each fold's choice then did in its fold. This is the result.
    pub out_of_sample: OutOfSample,
    /// What the settings did in the same folds with nothing varied.
    pub default: OutOfSample,
    /// From 0 to 1: how often the best variant on half of the history is in the worse half on the rest. `None` if the
    /// variants do not differ.
    pub probability_of_overfitting: Option<Decimal>,
    /// The best variant on the whole period, which is what one more fold would trade.
    pub next_choice: Variant,
    /// What a reader must know before believing the figures.
    pub notes: Vec<String>,
    pub folds: Vec<Fold>,
    /// Every variant over the whole period, in the grid's order.
    pub results: Vec<VariantResult>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SweepVerdict {
    /// The whole out-of-sample interval is above zero.
    Edge,
    NoEdgeShown,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Total {
    pub trades: usize,
    pub total_r: Decimal,
}

/// The trades of all folds together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct OutOfSample {
    #[serde(flatten)]
    pub total: Total,
    pub mean_r: Option<Decimal>,
    /// The 95% interval of `mean_r`. `None` with too few independent trades.
    pub low: Option<Decimal>,
    pub high: Option<Decimal>,
    pub curve: Vec<CurvePoint>,
}

/// The total of the trades that were placed up to `at`, with its own 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct CurvePoint {
    pub at: Timestamp,
    pub total_r: Decimal,
    pub low: Option<Decimal>,
    pub high: Option<Decimal>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fold {
    pub from: Timestamp,
    pub to: Timestamp,
    /// The best variant by the trades that had closed at `from`.
    pub choice: Variant,
    /// Those trades.
    pub in_sample: Total,
    /// The trades that it then placed in this fold, whenever they closed.
    pub out_of_sample: Total,
    /// The same with nothing varied.
    pub default: Total,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct VariantResult {
    pub settings: Variant,
    #[serde(flatten)]
    pub total: Total,
}

impl SweepReport {
    /// The verdict and its reason, as every door says it.
    pub fn explanation(&self) -> &'static str {
        match (self.verdict, self.out_of_sample.high) {
            (SweepVerdict::Edge, _) => "An edge: out of sample, the whole interval is above zero.",
            (_, None) => "No edge shown: out of sample, there were too few independent trades for an interval.",
            (_, Some(high)) if high < Decimal::ZERO => {
                "No edge shown: out of sample, the whole interval is below zero."
            }
            (_, Some(_)) => "No edge shown: out of sample, the interval includes zero.",
        }
    }
}
