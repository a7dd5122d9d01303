//! Marks the proposals, targets and signals whose time has run out.
//!
//! Confirming checks the time itself, so no safety depends on this having run.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;

use super::{Pass, Trouble, Worker};
use crate::{perps::end_abandoned_targets, service::Service, signals::expire_signals};

pub(super) struct Expirer(pub Arc<Service>);

#[async_trait]
impl Worker for Expirer {
    async fn pass(&mut self) -> Result<Pass, Trouble> {
        let Expirer(service) = self;
        service.store.expire_proposals(service.now()).await?;
        end_abandoned_targets(&service.store, service.longest_pass(), service.now()).await?;
        expire_signals(service).await?;
        Ok(Pass::Done(Duration::from_secs(1)))
    }
}
