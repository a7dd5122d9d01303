//! The reports that read every trial, as questions whose answers a service keeps.

use async_trait::async_trait;
use lastword_engine::{service::Service, summaries::Question};
use lastword_gate::run::AgentId;
use lastword_store::{Store, StoreError, Topic, TrialChoices, TrialFilter, Viewer};

use super::{EvidenceReport, Family};
use crate::league::LeagueReport;

/// The [`EvidenceReport`] of the trials that pass a filter.
#[derive(PartialEq)]
pub struct EvidenceOf(pub TrialFilter);

/// The [`LeagueReport`] of the same, if there is one.
#[derive(PartialEq)]
pub struct LeagueOf(pub TrialFilter);

/// What a viewer's trials can be filtered by.
#[derive(PartialEq)]
pub struct ChoicesOf(pub Viewer);

/// The [`EvidenceReport`] of the planner and the Sentinel that active mode would use, and of no others.
#[derive(PartialEq)]
pub struct ActiveAgents {
    planner: AgentId,
    sentinel: AgentId,
    viewer: Viewer,
}

impl ActiveAgents {
    pub fn of(service: &Service, viewer: Viewer) -> ActiveAgents {
        ActiveAgents { planner: service.settings.planner.id(), sentinel: service.settings.sentinel.id(), viewer }
    }
}

#[async_trait]
impl Question for ActiveAgents {
    type Answer = EvidenceReport;
    const TOPIC: Topic = Topic::Trials;

    async fn answer(&self, store: &Store) -> Result<EvidenceReport, StoreError> {
        let mut filter = TrialFilter { viewer: self.viewer.clone(), ..TrialFilter::default() };
        let family = Family::of(store.planner_records(&filter).await?.len());
        filter.planner = Some(self.planner.to_string());
        EvidenceReport::of_one_record(store, &filter, Some(self.sentinel.clone()), family).await
    }
}

#[async_trait]
impl Question for EvidenceOf {
    type Answer = EvidenceReport;
    const TOPIC: Topic = Topic::Trials;

    async fn answer(&self, store: &Store) -> Result<EvidenceReport, StoreError> {
        EvidenceReport::read(store, &self.0).await
    }
}

#[async_trait]
impl Question for LeagueOf {
    type Answer = Option<LeagueReport>;
    const TOPIC: Topic = Topic::Trials;

    async fn answer(&self, store: &Store) -> Result<Option<LeagueReport>, StoreError> {
        LeagueReport::read(store, &self.0).await
    }
}

#[async_trait]
impl Question for ChoicesOf {
    type Answer = TrialChoices;
    const TOPIC: Topic = Topic::Trials;

    async fn answer(&self, store: &Store) -> Result<TrialChoices, StoreError> {
        store.trial_choices(&self.0).await
    }
}
