//! Each user's Telegram chat.

use lastword_gate::ids::UserName;
use lastword_store::{Control, CredentialKind, HasStore, StoreError, User};

use super::{UserError, Users};

/// A user whom a message can reach.
pub struct LinkedChat {
    /// Their Telegram id, which is also that of their private chat.
    pub id: i64,
    pub user: User,
}

impl<D: HasStore> Users<'_, D> {
    /// Uses up a link code, and links `chat` to its user. A chat is never taken from another user.
    pub async fn link_chat(&self, code: &str, chat: i64) -> Result<UserName, UserError> {
        let wanted_by = self.peek(code, CredentialKind::TelegramCode).await?.user;
        let is_another_holder = |user: &User| user.telegram_id == Some(chat) && Some(&user.name) != wanted_by.as_ref();
        if self.all().await?.iter().any(is_another_holder) {
            return Err(UserError::ChatTaken);
        }
        let user = self.redeem(code, CredentialKind::TelegramCode).await?;
        self.set_chat(&user, Some(chat)).await?;
        Ok(user)
    }

    /// Ends a user's link, and any code of theirs that is still unused.
    pub async fn unlink_chat(&self, user: &UserName) -> Result<(), UserError> {
        self.set_chat(user, None).await
    }

    /// The chats of the users who are not disabled.
    pub async fn linked_chats(&self) -> Result<Vec<LinkedChat>, UserError> {
        let users = self.all().await?.into_iter().filter(|user| !user.is_disabled);
        Ok(users.filter_map(|user| Some(LinkedChat { id: user.telegram_id?, user })).collect())
    }

    /// Notes, for its user alone, why a chat takes no messages. With no `fault` it takes them again.
    pub async fn note_chat_fault(&self, chat: i64, fault: Option<&str>) -> Result<(), StoreError> {
        self.store().set_telegram_fault(chat, fault).await
    }

    pub async fn set_poi_alerts(&self, user: &UserName, are_wanted: bool) -> Result<(), StoreError> {
        self.store().set_poi_alerts(user, are_wanted).await
    }

    async fn set_chat(&self, user: &UserName, chat: Option<i64>) -> Result<(), UserError> {
        let mut tx = self.store().begin().await?;
        tx.set_telegram(user, chat).await?;
        tx.control(&self.actor(Some(user)), None, Control::TelegramChanged { linked: chat.is_some() })?;
        Ok(tx.commit().await?)
    }
}
