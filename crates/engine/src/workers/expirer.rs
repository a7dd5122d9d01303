//! Marks the proposals, targets and signals whose time has run out, and ends the trials that no market will.
//!
//! Confirming checks the time itself, so no safety depends on this having run.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use lastword_gate::ids::MarketId;

use super::{Pass, Trouble, Worker};
use crate::{
    perps::{end_abandoned_targets, end_unwatched_trials},
    service::Service,
    signals::expire_signals,
};

#[derive(Clone)]
pub(super) struct Expirer {
    pub service: Arc<Service>,
    /// `None` in a process that serves no markets, and so cannot tell which are watched.
    pub watched: Option<Vec<MarketId>>,
}

#[async_trait]
impl Worker for Expirer {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let Expirer { service, watched } = self;
        service.store.expire_proposals(service.now()).await?;
        end_abandoned_targets(&service.store, service.longest_pass(), service.now()).await?;
        expire_signals(service).await?;
        if let Some(watched) = watched {
            end_unwatched_trials(&service.store, watched).await?;
        }
        Ok(Pass::Done(Duration::from_secs(1)))
    }
}
