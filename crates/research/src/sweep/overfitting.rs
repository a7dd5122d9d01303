//! The probability of overfitting, by combinatorially symmetric cross-validation (Bailey, Borwein, López de Prado and
//! Zhu, "The probability of backtest overfitting").

use std::cmp::Ordering;

use rust_decimal::Decimal;

/// History is cut in this many blocks, which can be halved in 924 ways.
pub(super) const BLOCKS: usize = 12;

/// One variant's result in each block, in ten-thousandths of an R. Whole numbers, so that equal results tie.
pub(super) type Blocks = [i64; BLOCKS];

/// The share of the halvings in which the best variant on one half is under the median on the other.
pub(super) fn probability(variants: &[Blocks]) -> Option<Decimal> {
    if variants.windows(2).all(|pair| pair[0] == pair[1]) {
        return None;
    }
    let totals: Vec<i64> = variants.iter().map(|blocks| blocks.iter().sum()).collect();
    let mut halvings = 0_u32;
    let mut half_points = 0_u32;
    for half in (0..1_u32 << BLOCKS).filter(|half| half.count_ones() as usize == BLOCKS / 2) {
        let chosen = Vec::from_iter((0..BLOCKS).filter(|block| half >> block & 1 == 1));
        let inside: Vec<i64> = variants.iter().map(|blocks| chosen.iter().map(|block| blocks[*block]).sum()).collect();
        let outside = |variant: usize| totals[variant] - inside[variant];
        let best = outside((0..variants.len()).max_by_key(|variant| inside[*variant])?);
        let above = (0..variants.len()).filter(|variant| outside(*variant) > best).count();
        let below = (0..variants.len()).filter(|variant| outside(*variant) < best).count();
        halvings += 1;
        half_points += match above.cmp(&below) {
            Ordering::Greater => 2,
            Ordering::Equal => 1,
            Ordering::Less => 0,
        };
    }
    Some((Decimal::from(half_points) / Decimal::from(2 * halvings)).round_dp(2).normalize())
}
