//! What the service remembers of Telegram, so that any node can carry on from another.

use lastword_gate::{ids::ProposalId, proposal::ProposalStatus};
use lastword_store::{Reading, StoreError};
use serde::{Deserialize, Serialize};

use crate::service::Service;

/// A message that still has its Approve and Reject buttons.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct AskedInChat {
    pub proposal: ProposalId,
    pub chat: i64,
    pub message: i64,
}

/// The bot's username, without its `@`.
#[derive(Serialize, Deserialize)]
struct BotName(String);

impl Reading for AskedInChat {
    const KIND: &'static str = "asked_in_chat";
}

impl Reading for BotName {
    const KIND: &'static str = "bot_name";
}

impl AskedInChat {
    fn subject(&self) -> String {
        format!("{} {}", self.chat, self.message)
    }
}

impl Service {
    /// `None` until Telegram has been reached.
    pub async fn bot_name(&self) -> Result<Option<String>, StoreError> {
        Ok(self.store.reading("").await?.map(|BotName(name)| name))
    }

    pub async fn announce_bot(&self, name: &str) -> Result<(), StoreError> {
        self.store.put_reading("", &BotName(name.to_owned())).await
    }

    pub async fn remember_buttons(&self, asked: &AskedInChat) -> Result<(), StoreError> {
        self.store.put_reading(&asked.subject(), asked).await
    }

    pub async fn forget_buttons(&self, asked: &AskedInChat) -> Result<(), StoreError> {
        self.store.drop_reading::<AskedInChat>(&asked.subject()).await
    }

    /// A message whose proposal can no longer be answered, if there is one.
    pub async fn spent_buttons(&self) -> Result<Option<AskedInChat>, StoreError> {
        for asked in self.store.readings::<AskedInChat>().await? {
            let proposal = self.store.any_proposal(&asked.proposal).await?;
            if proposal.is_none_or(|proposal| proposal.standing.status != ProposalStatus::Pending) {
                return Ok(Some(asked));
            }
        }
        Ok(None)
    }
}
