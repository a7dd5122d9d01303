//! Every choice in a run comes from its seed, through here.

use std::{cell::RefCell, ops::Range};

use jiff::SignedDuration;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub struct Dice(RefCell<ChaCha8Rng>);

impl Dice {
    pub fn new(seed: u64) -> Dice {
        Dice(ChaCha8Rng::seed_from_u64(seed).into())
    }

    pub fn roll(&self, range: Range<i64>) -> i64 {
        self.0.borrow_mut().random_range(range)
    }

    pub fn chance(&self, percent: i64) -> bool {
        self.roll(0..100) < percent
    }

    pub fn seconds(&self, range: Range<i64>) -> SignedDuration {
        SignedDuration::from_secs(self.roll(range))
    }

    pub fn pick<T: Clone>(&self, items: &[T]) -> T {
        items[self.roll(0..items.len() as i64) as usize].clone()
    }

    /// `None` if there is nothing to pick from.
    pub fn any<T: Clone>(&self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let items = Vec::from_iter(items);
        (!items.is_empty()).then(|| self.pick(&items))
    }

    /// Each item is as likely as its weight says.
    pub fn weighted<T: Copy>(&self, items: &[(i64, T)]) -> T {
        let mut left = self.roll(0..items.iter().map(|(weight, _)| weight).sum());
        for (weight, item) in items {
            if left < *weight {
                return *item;
            }
            left -= weight;
        }
        unreachable!("the roll is less than the sum of the weights")
    }
}
