//! The planner mode: what it is, who set it, and setting it.

use jiff::Timestamp;
use lastword_gate::{ids::UserName, names::Mode};
use lastword_store::{Actor, Control, Controlled, Record, StoreError};
use serde::{Deserialize, Serialize};

use super::Service;

lastword_gate::named_by_serde!(ModeSource);

/// The mode in force, and where it came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct CurrentMode {
    pub mode: Mode,
    pub source: ModeSource,
}

/// Where the mode in force came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModeSource {
    /// Nobody has set it at run time.
    Settings,
    Database,
    /// What is stored could not be read, or is not a mode.
    Fallback,
}

/// One setting of the mode.
pub struct ModeChange {
    pub at: Timestamp,
    pub mode: Mode,
    /// `None` for a command on the machine itself.
    pub by: Option<UserName>,
}

impl Service {
    /// The mode in force. It is read for each evaluation, so a change takes effect on the next.
    pub async fn mode(&self) -> CurrentMode {
        let fallback = CurrentMode { mode: Mode::Deterministic, source: ModeSource::Fallback };
        match self.store.stored_mode().await {
            Ok(None) => CurrentMode { mode: self.settings.mode, source: ModeSource::Settings },
            Ok(Some(text)) => text.parse().map_or(fallback, |mode| CurrentMode { mode, source: ModeSource::Database }),
            Err(_) => fallback,
        }
    }

    pub async fn set_mode(&self, mode: Mode, by: &Actor) -> Result<(), StoreError> {
        self.store.set_mode(mode, by).await
    }

    /// The latest changes of mode, newest first.
    pub async fn mode_changes(&self, limit: u32) -> Result<Vec<ModeChange>, StoreError> {
        let mut changes = Vec::new();
        for logged in self.store.mode_changes(limit).await? {
            if let Record::Control(Controlled { by, what: Control::ModeSet { mode } }) = logged.record {
                changes.push(ModeChange { at: logged.at, mode, by });
            }
        }
        Ok(changes)
    }
}
