//! A level on a chart: its type, its id and its shape.

use std::fmt;

use jiff::{Timestamp, tz::Offset};
use lastword_gate::{names::Side, units::Price};
use serde::{Deserialize, Serialize, Serializer};

use crate::{Session, Timeframe};

lastword_gate::named_by_serde!(LevelType, Change);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LevelType {
    Swing,
    Bos,
    Choch,
    ChochOrigin,
    OrderBlock,
    Fvg,
    LiquidityPool,
    Eqh,
    Eql,
    Pdh,
    Pdl,
    SessionHigh,
    SessionLow,
}

impl LevelType {
    pub fn is_break(self) -> bool {
        matches!(self, Self::Bos | Self::Choch)
    }

    pub fn is_zone(self) -> bool {
        matches!(self, Self::OrderBlock | Self::Fvg)
    }

    /// Pooled swings, where resting stops gather.
    pub fn is_pool(self) -> bool {
        matches!(self, Self::LiquidityPool | Self::Eqh | Self::Eql)
    }

    pub fn is_previous_day(self) -> bool {
        matches!(self, Self::Pdh | Self::Pdl)
    }

    pub fn is_session(self) -> bool {
        matches!(self, Self::SessionHigh | Self::SessionLow)
    }
}

/// Made of the level's own facts, so every run that finds the level gives it the same id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LevelId {
    pub level_type: LevelType,
    pub timeframe: Timeframe,
    /// The side that the level protects: a low or a bullish zone backs a long.
    pub backs: Side,
    /// The open of the bar that made it.
    pub formed_at: Timestamp,
}

impl LevelId {
    /// How a trader would say which way it faces.
    pub fn facing(&self) -> &'static str {
        if self.level_type.is_break() || self.level_type.is_zone() {
            self.backs.pick("bullish", "bearish")
        } else {
            self.backs.pick("low", "high")
        }
    }
}

impl fmt::Display for LevelId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let formed = Offset::UTC.to_datetime(self.formed_at).strftime("%Y%m%dT%H%M");
        write!(f, "{}-{}-{}-{formed}", self.level_type, self.timeframe, self.facing())
    }
}

impl Serialize for LevelId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Shape {
    Line { price: Price },
    Zone { bottom: Price, top: Price },
}

impl Shape {
    /// Each price that can be cited, with what its id adds to the level's.
    pub fn edges(self) -> impl Iterator<Item = (&'static str, Price)> {
        let edges = match self {
            Shape::Line { price } => [Some(("", price)), None],
            Shape::Zone { bottom, top } => [Some(("-bottom", bottom)), Some(("-top", top))],
        };
        edges.into_iter().flatten()
    }

    pub fn map(self, change: impl Fn(Price) -> Price) -> Shape {
        match self {
            Shape::Line { price } => Shape::Line { price: change(price) },
            Shape::Zone { bottom, top } => Shape::Zone { bottom: change(bottom), top: change(top) },
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Level {
    pub id: LevelId,
    pub shape: Shape,
    /// The close of the candle that revealed it.
    pub known_at: Timestamp,
    /// The open of the earliest candle that it depends on. See [`Memory`](crate::Memory).
    pub needs_from: Timestamp,
    pub session: Option<Session>,
}

impl Level {
    /// The edge that returning price meets first. A line is both of its own edges.
    pub fn near_edge(&self) -> Price {
        self.edge(self.id.backs)
    }

    pub fn far_edge(&self) -> Price {
        self.edge(self.id.backs.opposite())
    }

    fn edge(&self, toward: Side) -> Price {
        match self.shape {
            Shape::Line { price } => price,
            Shape::Zone { bottom, top } => toward.pick(top, bottom),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Formed,
    /// Price traded through a high or a low.
    Swept,
    /// Price entered a zone for the first time. The zone lives on.
    Mitigated,
    /// A bar of its own timeframe closed through a zone, or back through a break.
    Invalidated,
    /// Too old, or replaced by a newer one of its kind.
    Expired,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LevelEvent {
    pub change: Change,
    pub level: Level,
    /// The close of the candle that revealed this change.
    pub known_at: Timestamp,
}

impl Serialize for LevelEvent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Line {
            id: LevelId,
            event: Change,
            r#type: LevelType,
            timeframe: Timeframe,
            side: &'static str,
            #[serde(skip_serializing_if = "Option::is_none")]
            session: Option<Session>,
            formed_at: Timestamp,
            known_at: Timestamp,
            #[serde(flatten)]
            shape: Shape,
        }
        let Level { id, shape, session, .. } = self.level;
        let LevelId { level_type, timeframe, formed_at, .. } = id;
        Line {
            id,
            event: self.change,
            r#type: level_type,
            timeframe,
            side: id.facing(),
            session,
            formed_at,
            known_at: self.known_at,
            shape,
        }
        .serialize(serializer)
    }
}
