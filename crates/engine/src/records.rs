//! The stored records that doors show, and the filters and errors that go with them.
//!
//! They are plain data. Nothing here can reach a database, which is what keeps SQL out of the doors.

pub use lastword_store::{
    Account, Actor, CondorProposal, Connection, Control, Credential, CredentialKind, DataKind, EvaluationFilter,
    LinkKind, Location, Logged, ModelRun, Outage, Payload, Proposal, Record, SavedStrategy, Search, SignalStatus,
    Spend, StoreError, StoredSignal, TrailEntry, Trailed, TrialChoices, TrialFilter, User, VenueLink, Viewer,
};
