//! The planner mode.

use lastword_gate::names::Mode;
use serde::{Deserialize, Serialize};

use super::Service;

lastword_gate::named_by_serde!(ModeSource);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct CurrentMode {
    pub mode: Mode,
    pub source: ModeSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ModeSource {
    /// Nobody has set it at run time.
    Settings,
    Database,
    /// What is stored could not be read, or is not a mode.
    Fallback,
}

impl Service {
    /// Read for each evaluation, so a change takes effect on the next.
    pub async fn mode(&self) -> CurrentMode {
        let (mode, source) = match self.store.stored_mode().await.map(|stored| stored.map(|text| text.parse())) {
            Ok(None) => (self.settings.mode, ModeSource::Settings),
            Ok(Some(Ok(mode))) => (mode, ModeSource::Database),
            Ok(Some(Err(_))) | Err(_) => (Mode::Deterministic, ModeSource::Fallback),
        };
        CurrentMode { mode, source }
    }
}
