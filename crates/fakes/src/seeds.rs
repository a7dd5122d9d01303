//! Which seeds a randomised test runs.

use std::ops::Range;

/// `LASTWORD_SEEDS`, such as `0..10000` or `17`, or else the first `quick` of them.
pub fn seeds(quick: u64) -> Range<u64> {
    let Ok(text) = std::env::var("LASTWORD_SEEDS") else { return 0..quick };
    let number = |text: &str| text.parse::<u64>().unwrap();
    match text.split_once("..") {
        Some((first, end)) => number(first)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}
