//! The planner mode, and who changed it.

use lastword_engine::{
    records::{StoreError, Viewer},
    service::Service,
};
use lastword_gate::names::Mode;
use lastword_research::evidence::EvidenceReport;
use schemars::JsonSchema;
use serde::Serialize;

use super::{VerdictView, text};

const MODE_CHANGES_SHOWN: u32 = 20;

#[derive(Serialize, JsonSchema)]
pub struct ModeView {
    /// `deterministic`, `shadow` or `active`.
    pub mode: String,
    /// `settings` until someone sets it, and then `database`; `fallback` if what is stored is not a mode.
    pub source: String,
    /// Newest first.
    pub changes: Vec<ModeChange>,
    /// On switching to active: whether the planner in the settings has earned it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<VerdictView>,
}

#[derive(Serialize, JsonSchema)]
pub struct ModeChange {
    pub at: String,
    pub mode: String,
    /// Null for a command on the machine itself.
    pub by: Option<String>,
}

impl ModeView {
    pub async fn read(service: &Service) -> Result<ModeView, StoreError> {
        let changes = service.mode_changes(MODE_CHANGES_SHOWN).await?.into_iter().map(|change| ModeChange {
            at: change.at.to_string(),
            mode: change.mode.to_string(),
            by: text(change.by),
        });
        let current = service.mode().await;
        Ok(ModeView {
            mode: current.mode.to_string(),
            source: current.source.to_string(),
            changes: changes.collect(),
            evidence: None,
        })
    }

    /// The reply to whoever has just set `mode`. For active mode, it has the planner's verdict.
    pub async fn after_setting(mode: Mode, service: &Service, viewer: Viewer) -> Result<ModeView, StoreError> {
        let mut view = ModeView::read(service).await?;
        if mode == Mode::Active {
            let report = EvidenceReport::of_active_planner(service, viewer).await?;
            view.evidence = Some(VerdictView::of(service.settings.planner.id().to_string(), &report));
        }
        Ok(view)
    }
}
