//! What a search looks for.

use lastword_gate::options::{NetCredit, PerShare, Right, Usd};
use serde::{Deserialize, Serialize};

use crate::strategy::Shape;

lastword_gate::named_by_serde!(RankBy, Filter);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RankBy {
    #[default]
    ReturnOnRisk,
    ExpectedValue,
}

/// Every bound is inclusive. A figure that is not known fails a filter on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Filters {
    pub min_dte: Option<u16>,
    pub max_dte: Option<u16>,
    /// Of each short leg, without its sign.
    pub min_delta: Option<f64>,
    pub max_delta: Option<f64>,
    /// Each short strike's distance from spot, in percent.
    pub min_otm: Option<f64>,
    pub max_width: Option<PerShare>,
    pub equal_wings: Option<bool>,
    pub min_credit: Option<NetCredit>,
    pub max_loss: Option<Usd>,
    pub min_pop: Option<f64>,
    pub min_open_interest: Option<u64>,
    /// A saved strategy's.
    pub shape: Option<Shape>,
    /// The most that the account has room to lose.
    #[serde(skip)]
    pub account_limit: Option<Usd>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    MinDte,
    MaxDte,
    MinDelta,
    MaxDelta,
    MinOtm,
    MaxWidth,
    EqualWings,
    MinCredit,
    MaxLoss,
    MinPop,
    MinOpenInterest,
    SavedStrategy,
    AccountLimits,
}

impl Filter {
    pub(super) const ALL: [Filter; 13] = {
        use Filter::*;
        [
            MinDte,
            MaxDte,
            MinDelta,
            MaxDelta,
            MinOtm,
            MaxWidth,
            EqualWings,
            MinCredit,
            MaxLoss,
            MinPop,
            MinOpenInterest,
            SavedStrategy,
            AccountLimits,
        ]
    };
}

impl Filters {
    pub fn standard() -> Filters {
        Filters {
            min_dte: Some(30),
            max_dte: Some(45),
            min_delta: Some(0.10),
            max_delta: Some(0.25),
            equal_wings: Some(true),
            min_credit: Some(NetCredit::from_units(5_000)),
            ..Filters::default()
        }
    }

    /// These filters, with `base` filling in the rest. A bound from `base` that leaves a named one no room gives way.
    pub fn over(self, base: Filters) -> Filters {
        fn range<T: PartialOrd + Copy>(named: [Option<T>; 2], [low, high]: [Option<T>; 2]) -> [Option<T>; 2] {
            let low = named[0].or(low.filter(|low| named[1].is_none_or(|high| *low < high)));
            [low, named[1].or(high.filter(|high| named[0].is_none_or(|low| low < *high)))]
        }
        let [min_dte, max_dte] = range([self.min_dte, self.max_dte], [base.min_dte, base.max_dte]);
        let [min_delta, max_delta] = range([self.min_delta, self.max_delta], [base.min_delta, base.max_delta]);
        Filters {
            min_dte,
            max_dte,
            min_delta,
            max_delta,
            min_otm: self.min_otm.or(base.min_otm),
            max_width: self.max_width.or(base.max_width),
            equal_wings: self.equal_wings.or(base.equal_wings),
            min_credit: self.min_credit.or(base.min_credit),
            max_loss: self.max_loss.or(base.max_loss),
            min_pop: self.min_pop.or(base.min_pop),
            min_open_interest: self.min_open_interest.or(base.min_open_interest),
            shape: self.shape.or(base.shape),
            account_limit: self.account_limit.or(base.account_limit),
        }
    }

    /// The first filter that makes no sense, and why.
    pub fn fault(&self) -> Option<(Filter, &'static str)> {
        let outside = |value: Option<f64>, most: f64| value.is_some_and(|value| !(0.0..=most).contains(&value));
        let faults = [
            (outside(self.min_delta, 1.0), Filter::MinDelta, "is from 0 to 1, such as 0.15"),
            (outside(self.max_delta, 1.0), Filter::MaxDelta, "is from 0 to 1, such as 0.25"),
            (outside(self.min_pop, 1.0), Filter::MinPop, "is from 0 to 1, such as 0.7"),
            (outside(self.min_otm, 100.0), Filter::MinOtm, "is a percentage from 0 to 100"),
            (self.max_width.is_some_and(|width| width <= PerShare::ZERO), Filter::MaxWidth, "must be above 0"),
            (self.max_loss.is_some_and(|loss| loss <= Usd::ZERO), Filter::MaxLoss, "must be above 0"),
            (self.min_credit.is_some_and(|credit| credit < NetCredit::ZERO), Filter::MinCredit, "cannot be negative"),
            (
                self.min_dte.zip(self.max_dte).is_some_and(|(low, high)| low > high),
                Filter::MinDte,
                "is above the maximum",
            ),
            (
                self.min_delta.zip(self.max_delta).is_some_and(|(low, high)| low > high),
                Filter::MinDelta,
                "is above the maximum",
            ),
        ];
        faults.into_iter().find(|fault| fault.0).map(|(_, filter, why)| (filter, why))
    }

    pub(super) fn without(mut self, filter: Filter) -> Filters {
        match filter {
            Filter::MinDte => self.min_dte = None,
            Filter::MaxDte => self.max_dte = None,
            Filter::MinDelta => self.min_delta = None,
            Filter::MaxDelta => self.max_delta = None,
            Filter::MinOtm => self.min_otm = None,
            Filter::MaxWidth => self.max_width = None,
            Filter::EqualWings => self.equal_wings = self.equal_wings.filter(|equal| !equal),
            Filter::MinCredit => self.min_credit = None,
            Filter::MaxLoss => self.max_loss = None,
            Filter::MinPop => self.min_pop = None,
            Filter::MinOpenInterest => self.min_open_interest = None,
            Filter::SavedStrategy => self.shape = None,
            Filter::AccountLimits => self.account_limit = None,
        }
        self
    }

    /// Leaves out the first days, for a clock that has moved on since the quotes were taken.
    pub fn at_least_dte(self, days: u16) -> Filters {
        Filters { min_dte: self.min_dte.max(Some(days).filter(|days| *days > 0)), ..self }
    }

    pub(super) fn allows_dte(&self, dte: i32) -> bool {
        self.min_dte.is_none_or(|low| dte >= low.into())
            && self.max_dte.is_none_or(|high| dte <= high.into())
            && self.shape.is_none_or(|shape| (shape.min_dte..=shape.max_dte).contains(&dte))
    }

    /// `delta` is only worked out if a filter needs it.
    pub(super) fn allows_short(
        &self,
        right: Right,
        distance: PerShare,
        spot: PerShare,
        delta: impl Fn() -> Option<f64>,
    ) -> bool {
        // In millionths of a percent, so that a strike exactly on the bound passes.
        let is_far_enough = |percent: f64| {
            i128::from(distance.units()) * 100_000_000 >= (percent * 1e6).round() as i128 * i128::from(spot.units())
        };
        let delta_is_allowed = |delta: f64| {
            self.min_delta.is_none_or(|low| delta >= low)
                && self.max_delta.is_none_or(|high| delta <= high)
                && self.shape.is_none_or(|shape| shape.holds_delta(right, delta))
        };
        let needs_delta = self.min_delta.is_some() || self.max_delta.is_some() || self.shape.is_some();
        self.min_otm.is_none_or(is_far_enough) && (!needs_delta || delta().map(f64::abs).is_some_and(delta_is_allowed))
    }

    pub(super) fn widest(&self, right: Right) -> Option<PerShare> {
        let shaped = self.shape.map(|shape| right.pick(shape.max_put_width, shape.max_call_width));
        [self.max_width, shaped].into_iter().flatten().min()
    }

    pub(super) fn largest_loss(&self) -> Option<Usd> {
        [self.max_loss, self.account_limit].into_iter().flatten().min()
    }
}
