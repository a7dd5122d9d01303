//! What a search looks for.

use jiff::civil::Date;
use lastword_gate::options::{NetCredit, PerShare, Right, Structure, Usd};
use serde::{Deserialize, Serialize};

use crate::strategy::Shape;

lastword_gate::named_by_serde!(RankBy, Filter);

const CREDIT_FOR_EACH_SIDE: i64 = 2_500;
/// Monthly expiries are up to five weeks apart, so these days always hold one.
const MONTHLY_DTE: [u16; 2] = [25, 59];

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
    /// An iron condor if `None`.
    pub structure: Option<Structure>,
    pub min_dte: Option<u16>,
    pub max_dte: Option<u16>,
    pub expiry: Option<Date>,
    pub monthly_only: Option<bool>,
    /// Leaves out every expiry from `next_event` on.
    pub avoid_events: Option<bool>,
    /// Of each short leg, without its sign.
    pub min_delta: Option<f64>,
    pub max_delta: Option<f64>,
    /// In each expiry, only the short whose delta is nearest this. It takes the place of that side's band.
    pub put_delta: Option<f64>,
    pub call_delta: Option<f64>,
    /// Each short strike's distance from spot, in percent.
    pub min_otm: Option<f64>,
    /// Of each wing, exactly.
    pub width: Option<PerShare>,
    pub max_width: Option<PerShare>,
    pub equal_wings: Option<bool>,
    pub min_credit: Option<NetCredit>,
    pub max_loss: Option<Usd>,
    pub min_pop: Option<f64>,
    /// How far the natural price may be under the mid, as a share of the mid.
    pub max_spread_percent: Option<f64>,
    pub min_open_interest: Option<u64>,
    /// Nobody named `min_open_interest`, so it does not apply to a chain that has none.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub open_interest_is_a_default: bool,
    /// A saved strategy's.
    pub shape: Option<Shape>,
    /// The most that the account has room to lose.
    #[serde(skip)]
    pub account_limit: Option<Usd>,
    /// The ticker's next earnings or ex-dividend date, if one is known.
    #[serde(skip)]
    pub next_event: Option<Date>,
    /// Of each wing. A varied search raises it to find other widths.
    #[serde(skip)]
    pub min_width: Option<PerShare>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Filter {
    MinDte,
    MaxDte,
    Expiry,
    MonthlyOnly,
    AvoidEvents,
    MinDelta,
    MaxDelta,
    PutDelta,
    CallDelta,
    MinOtm,
    Width,
    MaxWidth,
    EqualWings,
    MinCredit,
    MaxLoss,
    MinPop,
    MaxSpreadPercent,
    MinOpenInterest,
    SavedStrategy,
    AccountLimits,
}

impl Filter {
    pub(super) const ALL: [Filter; 20] = {
        use Filter::*;
        [
            MinDte,
            MaxDte,
            Expiry,
            MonthlyOnly,
            AvoidEvents,
            MinDelta,
            MaxDelta,
            PutDelta,
            CallDelta,
            MinOtm,
            Width,
            MaxWidth,
            EqualWings,
            MinCredit,
            MaxLoss,
            MinPop,
            MaxSpreadPercent,
            MinOpenInterest,
            SavedStrategy,
            AccountLimits,
        ]
    };
}

impl Filters {
    /// The defaults for an iron condor of which nothing is named.
    pub fn standard() -> Filters {
        Filters {
            min_dte: Some(30),
            max_dte: Some(45),
            min_delta: Some(0.10),
            max_delta: Some(0.25),
            equal_wings: Some(true),
            min_credit: Some(NetCredit::from_units(2 * CREDIT_FOR_EACH_SIDE)),
            max_spread_percent: Some(25.0),
            min_open_interest: Some(10),
            open_interest_is_a_default: true,
            ..Filters::default()
        }
    }

    /// These filters, with the defaults that suit them. No default rules out a trade whose every strike was named.
    pub fn with_defaults(self) -> Filters {
        let mut defaults = Filters::standard();
        let structure = self.structure();
        if self.monthly_only == Some(true) {
            [defaults.min_dte, defaults.max_dte] = MONTHLY_DTE.map(Some);
        }
        if matches!(structure, Structure::PutSpread | Structure::CallSpread) {
            defaults.min_credit = Some(NetCredit::from_units(CREDIT_FOR_EACH_SIDE));
            defaults.equal_wings = None;
        }
        let are_shorts_named = structure.rights().all(|right| self.has_named_short(right));
        if are_shorts_named {
            defaults = defaults.without(Filter::MinDelta).without(Filter::MaxDelta);
        }
        if self.width.is_some() {
            defaults.min_credit = None;
        }
        if self.width.is_some() && are_shorts_named {
            defaults = defaults.without(Filter::MaxSpreadPercent).without(Filter::MinOpenInterest);
        }
        self.over(defaults)
    }

    /// These filters, with `base` filling in the rest. What `base` says gives way to a named filter that leaves it no
    /// room, or that says the same thing another way.
    pub fn over(self, mut base: Filters) -> Filters {
        fn range<T: PartialOrd + Copy>(named: [Option<T>; 2], [low, high]: [Option<T>; 2]) -> [Option<T>; 2] {
            let low = named[0].or(low.filter(|low| named[1].is_none_or(|high| *low < high)));
            [low, named[1].or(high.filter(|high| named[0].is_none_or(|low| low < *high)))]
        }
        let giving_way: [(bool, &[Filter]); 5] = [
            (self.expiry.is_some(), &[Filter::MinDte, Filter::MaxDte, Filter::MonthlyOnly]),
            (self.min_dte.or(self.max_dte).is_some(), &[Filter::Expiry]),
            (self.min_delta.or(self.max_delta).is_some(), &[Filter::PutDelta, Filter::CallDelta]),
            (self.width.is_some(), &[Filter::MaxWidth]),
            (self.max_width.is_some(), &[Filter::Width]),
        ];
        for (_, filters) in giving_way.into_iter().filter(|(is_named, _)| *is_named) {
            base = filters.iter().copied().fold(base, Filters::without);
        }
        let [min_dte, max_dte] = range([self.min_dte, self.max_dte], [base.min_dte, base.max_dte]);
        let [min_delta, max_delta] = range([self.min_delta, self.max_delta], [base.min_delta, base.max_delta]);
        let open_interest = if self.min_open_interest.is_some() { self } else { base };
        Filters {
            structure: self.structure.or(base.structure),
            min_dte,
            max_dte,
            expiry: self.expiry.or(base.expiry),
            monthly_only: self.monthly_only.or(base.monthly_only),
            avoid_events: self.avoid_events.or(base.avoid_events),
            min_delta,
            max_delta,
            put_delta: self.put_delta.or(base.put_delta),
            call_delta: self.call_delta.or(base.call_delta),
            min_otm: self.min_otm.or(base.min_otm),
            width: self.width.or(base.width),
            max_width: self.max_width.or(base.max_width),
            equal_wings: self.equal_wings.or(base.equal_wings),
            min_credit: self.min_credit.or(base.min_credit),
            max_loss: self.max_loss.or(base.max_loss),
            min_pop: self.min_pop.or(base.min_pop),
            max_spread_percent: self.max_spread_percent.or(base.max_spread_percent),
            min_open_interest: open_interest.min_open_interest,
            open_interest_is_a_default: open_interest.open_interest_is_a_default,
            shape: self.shape.or(base.shape),
            account_limit: self.account_limit.or(base.account_limit),
            next_event: self.next_event.or(base.next_event),
            min_width: self.min_width.or(base.min_width),
        }
    }

    /// The first filter that makes no sense, and why.
    pub fn fault(&self) -> Option<(Filter, &'static str)> {
        const NOT_FOR_A_FLY: &str = "does not apply to an iron_fly, whose shorts are next to spot";
        let outside = |value: Option<f64>, most: f64| value.is_some_and(|value| !(0.0..=most).contains(&value));
        let is_empty = |width: Option<PerShare>| width.is_some_and(|width| width <= PerShare::ZERO);
        let structure = self.structure();
        let is_fly = structure == Structure::IronFly;
        let faults = [
            (outside(self.min_delta, 1.0), Filter::MinDelta, "is from 0 to 1, such as 0.15"),
            (outside(self.max_delta, 1.0), Filter::MaxDelta, "is from 0 to 1, such as 0.25"),
            (outside(self.target_delta(Right::Put), 1.0), Filter::PutDelta, "is from 0 to 1, such as 0.16"),
            (outside(self.target_delta(Right::Call), 1.0), Filter::CallDelta, "is from 0 to 1, such as 0.16"),
            (outside(self.min_pop, 1.0), Filter::MinPop, "is from 0 to 1, such as 0.7"),
            (outside(self.min_otm, 100.0), Filter::MinOtm, "is a percentage from 0 to 100"),
            (outside(self.max_spread_percent, 100.0), Filter::MaxSpreadPercent, "is a percentage from 0 to 100"),
            (is_empty(self.width), Filter::Width, "must be above 0"),
            (is_empty(self.max_width), Filter::MaxWidth, "must be above 0"),
            (self.max_loss.is_some_and(|loss| loss <= Usd::ZERO), Filter::MaxLoss, "must be above 0"),
            (self.min_credit.is_some_and(|credit| credit < NetCredit::ZERO), Filter::MinCredit, "cannot be negative"),
            (is_above(self.min_dte, self.max_dte), Filter::MinDte, "is above the maximum"),
            (is_above(self.min_delta, self.max_delta), Filter::MinDelta, "is above the maximum"),
            (is_above(self.width, self.max_width), Filter::Width, "is above the maximum"),
            (self.put_delta.is_some() && !structure.has(Right::Put), Filter::PutDelta, "needs a structure with puts"),
            (
                self.call_delta.is_some() && !structure.has(Right::Call),
                Filter::CallDelta,
                "needs a structure with calls",
            ),
            (is_fly && self.put_delta.is_some(), Filter::PutDelta, NOT_FOR_A_FLY),
            (is_fly && self.call_delta.is_some(), Filter::CallDelta, NOT_FOR_A_FLY),
            (is_fly && self.min_delta.is_some(), Filter::MinDelta, NOT_FOR_A_FLY),
            (is_fly && self.max_delta.is_some(), Filter::MaxDelta, NOT_FOR_A_FLY),
            (is_fly && self.min_otm.is_some(), Filter::MinOtm, NOT_FOR_A_FLY),
        ];
        faults.into_iter().find(|fault| fault.0).map(|(_, filter, why)| (filter, why))
    }

    pub fn without(mut self, filter: Filter) -> Filters {
        let turn_off = |switch: &mut Option<bool>| *switch = switch.filter(|is_on| !is_on);
        match filter {
            Filter::MinDte => self.min_dte = None,
            Filter::MaxDte => self.max_dte = None,
            Filter::Expiry => self.expiry = None,
            Filter::MonthlyOnly => turn_off(&mut self.monthly_only),
            Filter::AvoidEvents => turn_off(&mut self.avoid_events),
            Filter::MinDelta => self.min_delta = None,
            Filter::MaxDelta => self.max_delta = None,
            Filter::PutDelta => self.put_delta = None,
            Filter::CallDelta => self.call_delta = None,
            Filter::MinOtm => self.min_otm = None,
            Filter::Width => self.width = None,
            Filter::MaxWidth => self.max_width = None,
            Filter::EqualWings => turn_off(&mut self.equal_wings),
            Filter::MinCredit => self.min_credit = None,
            Filter::MaxLoss => self.max_loss = None,
            Filter::MinPop => self.min_pop = None,
            Filter::MaxSpreadPercent => self.max_spread_percent = None,
            Filter::MinOpenInterest => {
                self.min_open_interest = None;
                self.open_interest_is_a_default = false;
            }
            Filter::SavedStrategy => self.shape = None,
            Filter::AccountLimits => self.account_limit = None,
        }
        self
    }

    /// Leaves out the first days, for a clock that has moved on since the quotes were taken.
    pub fn at_least_dte(self, days: u16) -> Filters {
        Filters { min_dte: self.min_dte.max(Some(days).filter(|days| *days > 0)), ..self }
    }

    pub fn structure(&self) -> Structure {
        self.structure.unwrap_or_default()
    }

    /// A put's may be written with its sign.
    pub(super) fn target_delta(&self, right: Right) -> Option<f64> {
        right.pick(self.put_delta, self.call_delta).map(f64::abs)
    }

    /// Whether a side's short is picked outright, and not from a band of deltas.
    pub(super) fn has_named_short(&self, right: Right) -> bool {
        self.structure() == Structure::IronFly || self.target_delta(right).is_some()
    }
}

fn is_above<T: PartialOrd>(low: Option<T>, high: Option<T>) -> bool {
    low.zip(high).is_some_and(|(low, high)| low > high)
}
