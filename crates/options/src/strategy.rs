//! The optimiser: the best kinds of condor today, each as a shape that can be looked for again on another day.

use lastword_gate::options::{Commitments, Condor, PerShare, Right};
use serde::{Deserialize, Serialize};

use crate::{
    Chain,
    search::{MAX_RESULTS, Query, search_beside},
};

/// A week always holds a weekly expiry.
const DTE_BAND: i32 = 7;
const DELTA_BANDS: f64 = 20.0;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub min_dte: i32,
    pub max_dte: i32,
    /// From the first, up to but not including the second. A side that the structure lacks has neither band nor width.
    pub put_delta: Option<[f64; 2]>,
    pub call_delta: Option<[f64; 2]>,
    pub max_put_width: Option<PerShare>,
    pub max_call_width: Option<PerShare>,
}

impl Shape {
    fn of(chain: &Chain, condor: &Condor) -> Option<Shape> {
        let min_dte = chain.expiry(&condor.root, condor.first_expiry())?.dte / DTE_BAND * DTE_BAND;
        let band = |right| Some(delta_band(chain.greeks(&condor.vertical(right)?.short)?.delta.abs()));
        let width = |right| condor.vertical(right).map(|vertical| vertical.width());
        condor.verticals().all(|vertical| band(vertical.right).is_some()).then(|| Shape {
            min_dte,
            max_dte: min_dte + DTE_BAND - 1,
            put_delta: band(Right::Put),
            call_delta: band(Right::Call),
            max_put_width: width(Right::Put),
            max_call_width: width(Right::Call),
        })
    }

    pub(crate) fn holds_delta(&self, right: Right, delta: f64) -> bool {
        right.pick(self.put_delta, self.call_delta).is_none_or(|band| band == delta_band(delta))
    }
}

fn delta_band(delta: f64) -> [f64; 2] {
    let band = (delta * DELTA_BANDS).floor();
    [band / DELTA_BANDS, (band + 1.0) / DELTA_BANDS]
}

/// The best `top` shapes among the search's leaders, each with its best condor. No two share their DTE and delta bands,
/// so searching for a shape on the same chain finds that condor again.
pub fn optimise(chain: &Chain, query: &Query, top: usize, held: &Commitments) -> Vec<(Shape, Condor)> {
    let bands = |shape: &Shape| (shape.min_dte, shape.put_delta, shape.call_delta);
    let mut best: Vec<(Shape, Condor)> = Vec::new();
    for condor in search_beside(chain, query, MAX_RESULTS, held) {
        let is_new = |shape: &Shape| best.len() < top && best.iter().all(|(earlier, _)| bands(earlier) != bands(shape));
        if let Some(shape) = Shape::of(chain, &condor).filter(is_new) {
            best.push((shape, condor));
        }
    }
    best
}
