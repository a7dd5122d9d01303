//! What each limit means, in a trader's words. The form and the refusals are made from this one list.

/// One of an account's limits.
#[derive(Debug, Clone, Copy)]
pub struct Limit {
    /// Its name in the settings, on the command line and in the API.
    pub key: &'static str,
    pub label: &'static str,
    pub group: Group,
    pub unit: Unit,
    pub takes: Takes,
    pub help: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    Entries,
    Exits,
    Protections,
    OptionsRisk,
    OptionsExits,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    None,
    Percent,
    Multiple,
    R,
    Atr,
    Seconds,
    Minutes,
    Hours,
    Days,
}

/// What can be typed for a limit. A number's range is in words here, and is checked by the limit's own type.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takes {
    Number(&'static str),
    NumberOrOff(&'static str),
    OnOrOff,
}

impl Unit {
    /// As it is shown after a number.
    pub fn symbol(self) -> &'static str {
        match self {
            Unit::R => "R",
            Unit::Atr => "ATR",
            _ => self.spellings().first().copied().unwrap_or_default(),
        }
    }

    /// What may be typed after a number, in lower case.
    pub(super) fn spellings(self) -> &'static [&'static str] {
        match self {
            Unit::None => &[],
            Unit::Percent => &["%"],
            Unit::Multiple => &["×", "x"],
            Unit::R => &["r"],
            Unit::Atr => &["atr", "x"],
            Unit::Seconds => &["seconds", "s"],
            Unit::Minutes => &["minutes", "min", "m"],
            Unit::Hours => &["hours", "h"],
            Unit::Days => &["days", "dte", "d"],
        }
    }
}

const PERCENT: &str = "a number from 0 to 100";
const POSITIVE: &str = "a number from 0 up";
const THRESHOLD: &str = "a number from 0.01 to 100";
const UP_TO_100: &str = "a whole number from 1 to 100";

/// Every limit, in the order of the form. A test fails if one is missing.
pub const LIMITS: &[Limit] = &[
    Limit {
        key: "risk_percent",
        label: "Risk for each trade",
        group: Group::Entries,
        unit: Unit::Percent,
        takes: Takes::Number(PERCENT),
        help: "Of equity, lost if the stop fills. It sizes every order.",
    },
    Limit {
        key: "min_rr_ratio",
        label: "Least reward to risk",
        group: Group::Entries,
        unit: Unit::Multiple,
        takes: Takes::Number(POSITIVE),
        help: "A plan under this is denied. It never lowers the planner's floor.",
    },
    Limit {
        key: "max_open_positions",
        label: "Most open positions",
        group: Group::Entries,
        unit: Unit::None,
        takes: Takes::Number(UP_TO_100),
        help: "Working entries count too.",
    },
    Limit {
        key: "max_total_exposure",
        label: "Most exposure",
        group: Group::Entries,
        unit: Unit::Multiple,
        takes: Takes::Number(POSITIVE),
        help: "The notional value of all positions, as a multiple of equity.",
    },
    Limit {
        key: "max_same_direction_exposure",
        label: "Most exposure one way",
        group: Group::Entries,
        unit: Unit::Multiple,
        takes: Takes::Number(POSITIVE),
        help: "The same, for all longs or all shorts.",
    },
    Limit {
        key: "leverage",
        label: "Leverage",
        group: Group::Entries,
        unit: Unit::Multiple,
        takes: Takes::Number(UP_TO_100),
        help: "It sets the margin and the liquidation price, and not the size.",
    },
    Limit {
        key: "max_quote_age_seconds",
        label: "Oldest price to trade on",
        group: Group::Entries,
        unit: Unit::Seconds,
        takes: Takes::Number("a whole number from 1 to 3600"),
        help: "With no newer price, an entry is denied.",
    },
    Limit {
        key: "break_even_at_r",
        label: "Stop to break-even at",
        group: Group::Exits,
        unit: Unit::R,
        takes: Takes::NumberOrOff(THRESHOLD),
        help: "Once a candle closes this far in profit, the stop goes to the entry plus costs.",
    },
    Limit {
        key: "trail_atr",
        label: "Trail the stop by",
        group: Group::Exits,
        unit: Unit::Atr,
        takes: Takes::NumberOrOff(THRESHOLD),
        help: "The stop follows each close, this far behind it.",
    },
    Limit {
        key: "take_partial_at_r",
        label: "Take a part at",
        group: Group::Exits,
        unit: Unit::R,
        takes: Takes::NumberOrOff(THRESHOLD),
        help: "The first time that a candle closes this far in profit.",
    },
    Limit {
        key: "take_partial_percent",
        label: "Size of that part",
        group: Group::Exits,
        unit: Unit::Percent,
        takes: Takes::Number("a whole number from 1 to 99"),
        help: "Of the position, closed at market.",
    },
    Limit {
        key: "max_hold_hours",
        label: "Longest hold",
        group: Group::Exits,
        unit: Unit::Hours,
        takes: Takes::NumberOrOff("a whole number from 1 to 8760"),
        help: "After this long a position is closed at market.",
    },
    Limit {
        key: "max_daily_loss_percent",
        label: "Most loss in a day",
        group: Group::Protections,
        unit: Unit::Percent,
        takes: Takes::Number(PERCENT),
        help: "Of the equity that the UTC day began with. Entries then stop until midnight.",
    },
    Limit {
        key: "cooldown_minutes",
        label: "Rest after a stop-out",
        group: Group::Protections,
        unit: Unit::Minutes,
        takes: Takes::NumberOrOff("a whole number from 1 to 43200"),
        help: "That symbol is not entered again for this long.",
    },
    Limit {
        key: "max_losing_streak",
        label: "Most losses in a row",
        group: Group::Protections,
        unit: Unit::None,
        takes: Takes::NumberOrOff(UP_TO_100),
        help: "The account is then halted until you resume it.",
    },
    Limit {
        key: "max_drawdown_percent",
        label: "Deepest drawdown",
        group: Group::Protections,
        unit: Unit::Percent,
        takes: Takes::NumberOrOff(THRESHOLD),
        help: "Of closed trades, from their peak. The account is then halted until you resume it.",
    },
    Limit {
        key: "max_loss_per_trade_percent",
        label: "Most loss in one trade",
        group: Group::OptionsRisk,
        unit: Unit::Percent,
        takes: Takes::Number(PERCENT),
        help: "Its maximum loss, as a share of equity.",
    },
    Limit {
        key: "max_loss_per_ticker_percent",
        label: "Most loss in one ticker",
        group: Group::OptionsRisk,
        unit: Unit::Percent,
        takes: Takes::Number(PERCENT),
        help: "The same, for all positions on one underlying.",
    },
    Limit {
        key: "max_loss_total_percent",
        label: "Most loss in all",
        group: Group::OptionsRisk,
        unit: Unit::Percent,
        takes: Takes::Number(PERCENT),
        help: "The same, for every position and working entry.",
    },
    Limit {
        key: "exit_at_profit_percent",
        label: "Close at a profit of",
        group: Group::OptionsExits,
        unit: Unit::Percent,
        takes: Takes::NumberOrOff("a number above 0, up to 100"),
        help: "Of the opening credit, or of more if rolls have added to it.",
    },
    Limit {
        key: "exit_at_loss_multiple",
        label: "Close at a loss of",
        group: Group::OptionsExits,
        unit: Unit::Multiple,
        takes: Takes::NumberOrOff("a number above 0"),
        help: "As a multiple of the opening credit.",
    },
    Limit {
        key: "exit_at_dte",
        label: "Close before expiry by",
        group: Group::OptionsExits,
        unit: Unit::Days,
        takes: Takes::NumberOrOff("a whole number from 0 to 1000"),
        help: "Calendar days to the first expiry.",
    },
    Limit {
        key: "exit_when_tested",
        label: "Close when tested",
        group: Group::OptionsExits,
        unit: Unit::None,
        takes: Takes::OnOrOff,
        help: "Once the price reaches a short strike.",
    },
    Limit {
        key: "exit_before_delivery",
        label: "Close before delivery",
        group: Group::OptionsExits,
        unit: Unit::None,
        takes: Takes::OnOrOff,
        help: "On the last day, so that no shares are delivered unhedged.",
    },
];
