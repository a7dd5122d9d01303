//! A sweep's figures, and what they mean.

use lastword_research::sweep::{OutOfSample, Total};

use crate::numbers::places;

pub const CHOSEN: &str = "Chosen in each fold";
pub const UNVARIED: &str = "Nothing varied";
pub const OVERFITTING: &str = "It is how often the best variant on half of the history was in the worse half on the rest. Pure luck gives about 50%.";

/// The 95% interval of the mean R.
pub fn interval(result: &OutOfSample) -> Option<String> {
    Some(format!("{} to {}", places(result.low?, 3), places(result.high?, 3)))
}

/// Such as `-3.20 R in 41`.
pub fn total(total: Total) -> String {
    format!("{} R in {}", places(total.total_r, 2), total.trades)
}
