//! Issuing, presenting and revoking credentials.

use jiff::SignedDuration;
use lastword_gate::ids::{AccountId, CredentialId, UserName};
use lastword_store::{
    Control, Credential,
    CredentialKind::{self, *},
    HasStore, StoreError,
};
use secrecy::{ExposeSecret, SecretString};
use uuid::Uuid;

use super::{
    Caller, UserError, Users,
    secrets::{new_token, token_hash},
};

const MAX_TOKENS: usize = 100;
const MAX_SESSIONS: usize = 20;
const MAX_LABEL_CHARS: usize = 80;

/// A new credential with its secret, which is seen this once.
pub struct Issued {
    pub credential: Credential,
    pub secret: SecretString,
}

impl<D: HasStore> Users<'_, D> {
    /// A user's tokens and sessions that have not expired.
    pub async fn credentials_of(&self, user: &UserName) -> Result<Vec<Credential>, StoreError> {
        self.store().credentials(user, self.now).await
    }

    /// Whose token or session this is. `None` if it is not valid, or its user is disabled.
    pub async fn authenticate(&self, token: &str) -> Result<Option<Caller>, UserError> {
        let found = self.store().credential(&token_hash(token), self.now).await?;
        let Some(Credential { id, kind: Session | Personal | Agent, user: Some(name), account, .. }) = found else {
            return Ok(None);
        };
        let user = self.store().user(&name).await?.filter(|user| !user.is_disabled);
        Ok(user.map(|user| Caller { user, credential: id, bound_to: account }))
    }

    /// Issues a token. It is an agent's if it is bound to an account, which has to be the user's own. Otherwise it acts
    /// as the person.
    pub async fn issue_token(
        &self,
        user: &UserName,
        account: Option<&AccountId>,
        label: &str,
    ) -> Result<Issued, UserError> {
        self.issue_lasting(if account.is_some() { Agent } else { Personal }, user, account, label).await
    }

    /// Issues a webhook's token, which can send signals to one of the user's accounts and do nothing else.
    pub async fn issue_hook(&self, user: &UserName, account: &AccountId, label: &str) -> Result<Issued, UserError> {
        self.issue_lasting(Webhook, user, Some(account), label).await
    }

    /// The webhook that has this token, revoked or not. No other kind of token is found.
    pub async fn hook(&self, token: &str) -> Result<Option<Credential>, StoreError> {
        let found = self.store().credential(&token_hash(token), self.now).await?;
        Ok(found.filter(|found| matches!(found.kind, Webhook | RevokedWebhook)))
    }

    async fn issue_lasting(
        &self,
        kind: CredentialKind,
        user: &UserName,
        account: Option<&AccountId>,
        label: &str,
    ) -> Result<Issued, UserError> {
        let own = self.store().accounts_of(user).await?;
        if account.is_some_and(|id| own.iter().all(|own| own.id != *id)) {
            return Err(UserError::NotFound("account"));
        }
        if label.chars().count() > MAX_LABEL_CHARS || label.contains(char::is_control) {
            return Err(UserError::Invalid(format!("a label is one line of at most {MAX_LABEL_CHARS} characters")));
        }
        if self.credentials_of(user).await?.len() >= MAX_TOKENS {
            return Err(UserError::Invalid(format!("a user has at most {MAX_TOKENS} tokens; revoke one first")));
        }
        self.issue(kind, Some(user), account, label.trim()).await
    }

    /// Issues a session. At the limit, the oldest makes room for it.
    pub async fn open_session(&self, user: &UserName) -> Result<Issued, UserError> {
        let held = self.credentials_of(user).await?;
        for old in held.iter().filter(|held| held.kind == Session).skip(MAX_SESSIONS - 1) {
            self.revoke(user, &old.id).await?;
        }
        self.issue(Session, Some(user), None, "").await
    }

    /// Issues a one-time link or code. A set-up link with no user makes the first admin.
    pub async fn issue_link(&self, kind: CredentialKind, user: Option<&UserName>) -> Result<Issued, UserError> {
        self.issue(kind, user, None, "").await
    }

    pub async fn revoke(&self, user: &UserName, id: &CredentialId) -> Result<(), UserError> {
        let held = self.credentials_of(user).await?.into_iter().find(|held| held.id == *id);
        let held = held.ok_or(UserError::NotFound("token"))?;
        let mut tx = self.store().begin().await?;
        if tx.remove_credential(id).await? && held.kind != Session {
            tx.control(&self.actor(Some(user)), held.account.as_ref(), Control::TokenRevoked { id: id.clone() })?;
        }
        Ok(tx.commit().await?)
    }

    /// A one-time link, without using it up.
    pub async fn peek(&self, token: &str, kind: CredentialKind) -> Result<Credential, UserError> {
        let found = self.store().credential(&token_hash(token), self.now).await?;
        found.filter(|link| link.kind == kind).ok_or(UserError::BadLink)
    }

    /// Uses up a one-time link, and says whose it was.
    pub async fn redeem(&self, token: &str, kind: CredentialKind) -> Result<UserName, UserError> {
        // Read first: the transaction holds SQLite's only connection.
        let link = self.peek(token, kind).await?;
        let mut tx = self.store().begin().await?;
        let was_there = tx.remove_credential(&link.id).await?;
        tx.commit().await?;
        link.user.filter(|_| was_there).ok_or(UserError::BadLink)
    }

    async fn issue(
        &self,
        kind: CredentialKind,
        user: Option<&UserName>,
        account: Option<&AccountId>,
        label: &str,
    ) -> Result<Issued, UserError> {
        let lifetime_hours = match kind {
            Personal | Agent | Webhook | RevokedWebhook => None,
            Session => Some(30 * 24),
            SetUpLink | SignInLink => Some(24),
            TelegramCode => Some(1),
        };
        let credential = Credential {
            id: CredentialId::new(&Uuid::new_v4().simple().to_string()[..12]),
            kind,
            user: user.cloned(),
            account: account.cloned(),
            label: label.into(),
            created_at: self.now,
            expires_at: lifetime_hours.map(|hours| self.now + SignedDuration::from_hours(hours)),
        };
        let secret = new_token()?;
        let mut tx = self.store().begin().await?;
        tx.add_credential(&credential, &token_hash(secret.expose_secret())).await?;
        if matches!(kind, Personal | Agent | Webhook) {
            tx.control(&self.actor(user), account, Control::TokenIssued { id: credential.id.clone(), kind })?;
        }
        tx.commit().await?;
        Ok(Issued { credential, secret })
    }
}
