//! People and their credentials: who is calling, and whose accounts they may see.

mod credentials;
mod secrets;

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, CredentialId, UserName};
use lastword_store::{Account, Actor, Control, CredentialKind, Store, StoreError, User};
use secrecy::SecretString;

pub use self::credentials::Issued;
use self::secrets::{password_hash, password_matches, token_hash};

#[derive(Debug, thiserror::Error)]
pub enum UserError {
    #[error("{0}")]
    Invalid(String),
    #[error("there is already a user named {0}")]
    Taken(UserName),
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("the name or the password is wrong")]
    WrongPassword,
    #[error("this link has been used, has expired, or was never valid")]
    BadLink,
    #[error("{0}")]
    Failed(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

/// Whoever presented a valid credential.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub user: User,
    pub credential: CredentialId,
    /// Set for an agent's token, which sees this account alone and can never approve.
    pub bound_to: Option<AccountId>,
}

impl Caller {
    pub fn is_person(&self) -> bool {
        self.bound_to.is_none()
    }

    pub fn is_admin(&self) -> bool {
        self.is_person() && self.user.is_admin
    }

    /// Being an admin shows nobody else's.
    pub async fn accounts(&self, store: &Store) -> Result<Vec<Account>, StoreError> {
        let mut accounts = store.accounts_of(&self.user.name).await?;
        accounts.retain(|account| self.bound_to.as_ref().is_none_or(|bound| *bound == account.id));
        Ok(accounts)
    }
}

/// The users, at one moment.
pub struct Users<'a> {
    pub store: &'a Store,
    pub now: Timestamp,
}

impl Users<'_> {
    /// The first user is always an admin. With no password, they need a set-up link.
    pub async fn add(
        &self,
        name: &str,
        is_admin: bool,
        password: Option<&SecretString>,
        by: Option<&UserName>,
    ) -> Result<User, UserError> {
        let name = user_name(name)?;
        let hash = match password {
            Some(password) => Some(password_hash(password).await?),
            None => None,
        };
        let (admin, mut tx) = (is_admin || self.store.users().await?.is_empty(), self.store.begin().await?);
        if !tx.add_user(&name, admin, self.now).await? {
            return Err(UserError::Taken(name));
        }
        if let Some(hash) = hash {
            tx.set_password(&name, &hash).await?;
        }
        tx.control(&self.actor(by), None, Control::UserAdded { user: name.clone(), admin })?;
        tx.commit().await?;
        self.find(name.as_str()).await
    }

    /// Adds a user, and issues the link with which they choose a password. Inviting again one who has not yet replaces
    /// their role and their link.
    pub async fn invite(&self, name: &str, is_admin: bool, by: &UserName) -> Result<(User, Issued), UserError> {
        let user = match self.find(name).await {
            Ok(waiting) if !waiting.has_password && !waiting.is_disabled => {
                let mut tx = self.store.begin().await?;
                tx.remove_credentials(&waiting.name, true).await?;
                tx.commit().await?;
                self.change(name, Some(is_admin), None, Some(by)).await?
            }
            _ => self.add(name, is_admin, None, Some(by)).await?,
        };
        let link = self.issue_link(CredentialKind::SetUpLink, Some(&user.name)).await?;
        Ok((user, link))
    }

    pub async fn find(&self, name: &str) -> Result<User, UserError> {
        let name = user_name(name).map_err(|_| UserError::NotFound("user"))?;
        self.store.user(&name).await?.ok_or(UserError::NotFound("user"))
    }

    /// Disabling a user revokes their credentials and halts their accounts, whose positions are still looked after.
    pub async fn change(
        &self,
        name: &str,
        admin: Option<bool>,
        disabled: Option<bool>,
        by: Option<&UserName>,
    ) -> Result<User, UserError> {
        let user = self.find(name).await?;
        let (admin, disabled) = (admin.unwrap_or(user.is_admin), disabled.unwrap_or(user.is_disabled));
        let is_another_admin = |other: &User| other.is_admin && !other.is_disabled && other.name != user.name;
        if (disabled || !admin) && !self.store.users().await?.iter().any(is_another_admin) {
            return Err(UserError::Invalid("that would leave no admin".into()));
        }
        if disabled {
            for account in self.store.accounts_of(&user.name).await? {
                self.store.set_halt(Some(&account.id), Some("its owner is disabled"), &self.actor(by)).await?;
            }
        }
        let mut tx = self.store.begin().await?;
        tx.set_standing(&user.name, admin, disabled).await?;
        if disabled {
            tx.remove_credentials(&user.name, false).await?;
            tx.set_telegram(&user.name, None).await?;
        }
        tx.control(&self.actor(by), None, Control::UserChanged { user: user.name.clone(), admin, disabled })?;
        tx.commit().await?;
        self.find(name).await
    }

    /// Whoever knew the old password loses their sessions, personal tokens and Telegram link with it.
    pub async fn set_password(&self, user: &UserName, password: &SecretString) -> Result<(), UserError> {
        let (hash, mut tx) = (password_hash(password).await?, self.store.begin().await?);
        tx.set_password(user, &hash).await?;
        tx.remove_credentials(user, true).await?;
        tx.set_telegram(user, None).await?;
        tx.control(&self.actor(Some(user)), None, Control::PasswordSet)?;
        Ok(tx.commit().await?)
    }

    pub async fn check_password(&self, name: &str, password: &SecretString) -> Result<User, UserError> {
        let hash = match user_name(name) {
            Ok(name) => self.store.password_hash(&name).await?,
            Err(_) => None,
        };
        if password_matches(password, hash).await? { self.find(name).await } else { Err(UserError::WrongPassword) }
    }

    /// What a browser keeps to show that this user has signed in there. It derives from the password's salted hash, so it
    /// cannot be guessed, and a new password ends it.
    pub async fn browser_mark(&self, name: &UserName) -> Result<Option<String>, UserError> {
        let hash = self.store.password_hash(name).await?;
        Ok(hash.map(|hash| token_hash(&format!("browser {hash}"))))
    }

    pub async fn is_browser_mark_of(&self, name: &str, shown: &str) -> Result<bool, UserError> {
        let Ok(name) = user_name(name) else { return Ok(false) };
        // Hashes are compared, so that the time taken tells nothing of the mark.
        Ok(self.browser_mark(&name).await?.is_some_and(|mark| token_hash(&mark) == token_hash(shown)))
    }

    /// Uses up a set-up link. It names its user, unless it is the one that makes the first admin.
    pub async fn set_up(&self, token: &str, name: &str, password: &SecretString) -> Result<User, UserError> {
        let link = self.peek(token, CredentialKind::SetUpLink).await?;
        let name = link.user.clone().map_or_else(|| user_name(name), Ok)?;
        let (hash, mut tx) = (password_hash(password).await?, self.store.begin().await?);
        if !tx.remove_credential(&link.id).await? {
            return Err(UserError::BadLink);
        }
        if link.user.is_none() {
            tx.add_user(&name, true, self.now).await?.then_some(()).ok_or_else(|| UserError::Taken(name.clone()))?;
            tx.control(&self.actor(Some(&name)), None, Control::UserAdded { user: name.clone(), admin: true })?;
        }
        tx.set_password(&name, &hash).await?;
        // An earlier link for the same user must not be able to replace this password.
        tx.remove_credentials(&name, true).await?;
        tx.control(&self.actor(Some(&name)), None, Control::PasswordSet)?;
        tx.commit().await?;
        self.find(name.as_str()).await
    }

    /// With no id, it ends the link.
    pub async fn link_telegram(&self, user: &UserName, id: Option<i64>) -> Result<(), UserError> {
        let mut tx = self.store.begin().await?;
        tx.set_telegram(user, id).await?;
        tx.control(&self.actor(Some(user)), None, Control::TelegramChanged { linked: id.is_some() })?;
        Ok(tx.commit().await?)
    }

    /// Those whom a message can reach, each with their Telegram id.
    pub async fn on_telegram(&self) -> Result<Vec<(i64, User)>, UserError> {
        let users = self.store.users().await?.into_iter().filter(|user| !user.is_disabled);
        Ok(users.filter_map(|user| Some((user.telegram_id?, user))).collect())
    }

    pub fn actor(&self, user: Option<&UserName>) -> Actor {
        Actor { user: user.cloned(), at: self.now }
    }
}

/// In lower case, and with no dot, which is what parts a user's name from their account's.
fn user_name(text: &str) -> Result<UserName, UserError> {
    let name = text.trim().to_lowercase();
    let is_plain = name.len() <= 20 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let invalid = || {
        UserError::Invalid("a name has 1 to 20 letters, digits, `-` and `_`, and starts with a letter or digit".into())
    };
    name.parse().ok().filter(|_| is_plain).ok_or_else(invalid)
}
