//! From paired results to a verdict.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_decimal::{
    Decimal, RoundingStrategy, dec,
    prelude::{FromPrimitive, ToPrimitive},
};
use serde::{Deserialize, Serialize};

lastword_gate::named_by_serde!(EdgeVerdict);

const RESAMPLES: usize = 4_000;
const SEED: u64 = 0;
/// With fewer, the bootstrap has not yet seen the rare large wins, and its interval is too narrow.
const FEWEST_DIFFERENCES: usize = 30;
/// Two plans that are both stopped out still differ by their fees, which says nothing of the rare wins.
const LEAST_DIFFERENCE: Decimal = dec!(0.1);
const PLACES: u32 = 4;

/// The mean of a difference in R, with its 95% interval.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Edge {
    pub mean_r: Decimal,
    pub low: Decimal,
    pub high: Decimal,
    pub pairs: usize,
    /// How many of the pairs ended at least 0.1 R apart.
    pub differing: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeVerdict {
    Better,
    Worse,
    NotEnoughEvidence,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Judgement {
    pub verdict: EdgeVerdict,
    /// Roughly how many more would settle it, if the difference so far held. `None` if there is none to go by.
    pub more_setups: Option<u64>,
    pub explanation: String,
}

impl Edge {
    /// `differences` are in time order. Neighbouring setups share candles, so they are drawn in blocks, round a circle.
    pub fn of(differences: &[Decimal]) -> Option<Edge> {
        let pairs = differences.len();
        let mean_r = differences.iter().sum::<Decimal>().checked_div(pairs.into())?.round_dp(PLACES).normalize();
        let length = (1..=pairs).find(|length| length.pow(3) >= pairs)?;
        let values = Vec::from_iter(differences.iter().map(|difference| difference.to_f64().unwrap_or_default()));
        let block_mean =
            |start: usize| (start..start + length).map(|at| values[at % pairs]).sum::<f64>() / length as f64;
        let (blocks, drawn, mut rng) =
            (Vec::from_iter((0..pairs).map(block_mean)), (pairs / length).max(1), ChaCha8Rng::seed_from_u64(SEED));
        let resample = |_| (0..drawn).map(|_| blocks[rng.random_range(0..pairs)]).sum::<f64>() / drawn as f64;
        let mut means = Vec::from_iter((0..RESAMPLES).map(resample));
        means.sort_by(f64::total_cmp);
        let [low, high] = [RESAMPLES / 40, RESAMPLES - 1 - RESAMPLES / 40]
            .map(|at| Decimal::from_f64(means[at]).unwrap_or_default().round_dp(PLACES).normalize());
        Some(Edge {
            mean_r,
            low,
            high,
            pairs,
            differing: differences.iter().filter(|difference| difference.abs() >= LEAST_DIFFERENCE).count(),
        })
    }

    pub fn verdict(&self) -> EdgeVerdict {
        match self.differing >= FEWEST_DIFFERENCES {
            true if self.low > Decimal::ZERO => EdgeVerdict::Better,
            true if self.high < Decimal::ZERO => EdgeVerdict::Worse,
            _ => EdgeVerdict::NotEnoughEvidence,
        }
    }

    /// An interval narrows with the square root of the count. The answer keeps two significant figures.
    fn more_setups(&self) -> Option<u64> {
        let margin = if self.mean_r > Decimal::ZERO { self.mean_r - self.low } else { self.high - self.mean_r };
        let stretch = margin.checked_div(self.mean_r)?;
        let growth =
            stretch.checked_mul(stretch)?.max(Decimal::from(FEWEST_DIFFERENCES).checked_div(self.differing.into())?);
        let more = (growth - Decimal::ONE).checked_mul(self.pairs.into())?.ceil().max(Decimal::ONE);
        more.round_sf(2)?.to_u64()
    }
}

impl Judgement {
    /// `own_edge` is against the floor alone, so that the planner gets no credit for the floor's work.
    pub fn of(own_edge: Option<&Edge>) -> Judgement {
        let Some(edge @ Edge { mean_r, low, high, pairs, differing }) = own_edge else {
            let explanation = "There is nothing to score. That takes planner runs on crypto setups that the Entry Agent took. \
                 Leave the service in shadow mode, replay with `--mode shadow --db run.db`, or widen any filter.";
            return Judgement {
                verdict: EdgeVerdict::NotEnoughEvidence,
                more_setups: None,
                explanation: explanation.into(),
            };
        };
        let (verdict, [mean_r, low, high]) = (
            edge.verdict(),
            [mean_r, low, high].map(|r| r.round_dp_with_strategy(3, RoundingStrategy::MidpointAwayFromZero)),
        );
        let more_setups = edge.more_setups().filter(|_| verdict == EdgeVerdict::NotEnoughEvidence);
        let outlook = match (verdict, more_setups) {
            (EdgeVerdict::Better | EdgeVerdict::Worse, _) => String::new(),
            (_, None) => " There is no difference yet to go by.".into(),
            (_, Some(more)) => format!(" If that held, a verdict would take roughly {more} more setups."),
        };
        let explanation = format!(
            "Against trading just the baselines that clear the RR floor, the planner made {mean_r:+} R a setup (95% interval {low:+} to {high:+}) over {pairs} setups, \
             of which {differing} ended differently.{outlook}"
        );
        Judgement { verdict, more_setups, explanation }
    }
}
