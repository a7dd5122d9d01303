//! People and their credentials: who is calling, and whose accounts they may see.

mod chats;
mod credentials;
mod passwords;
mod secrets;

use jiff::Timestamp;
use lastword_gate::ids::{AccountId, CredentialId, UserName};
use lastword_store::{Actor, Control, CredentialKind, HasStore, Store, StoreError, User, Viewer};
use secrecy::SecretString;

use self::secrets::password_hash;
use crate::service::Service;

pub use self::{chats::LinkedChat, credentials::Issued};

const OWNER_IS_DISABLED: &str = "its owner is disabled";
const OWNER_WAS_DISABLED: &str = "its owner was disabled for a time, and has not resumed it";

/// Why something could not be done to a user or a credential.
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
    #[error("this chat is linked to another user, who has to unlink it first")]
    ChatTaken,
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

    /// Whose signals they see.
    pub fn viewer(&self) -> Viewer {
        Viewer::User { name: self.user.name.clone(), only: self.bound_to.clone() }
    }

    pub fn is_admin(&self) -> bool {
        self.is_person() && self.user.is_admin
    }
}

/// The users of a database, at one moment.
pub struct Users<'a, D = Service> {
    pub store: &'a D,
    pub now: Timestamp,
}

/// A change to a user's standing. What it does not name stays as it is.
#[derive(Default, Clone, Copy)]
pub struct UserChange {
    pub admin: Option<bool>,
    pub disabled: Option<bool>,
}

impl Service {
    pub fn users(&self) -> Users<'_> {
        Users { store: self, now: self.now() }
    }
}

impl<D: HasStore> Users<'_, D> {
    pub async fn all(&self) -> Result<Vec<User>, StoreError> {
        self.store().users().await
    }

    /// Adds a user. The first is always an admin. With no password, they need a set-up link.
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
        // Read first: the transaction holds SQLite's only connection.
        let admin = is_admin || self.all().await?.is_empty();
        let mut tx = self.store().begin().await?;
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
                let mut tx = self.store().begin().await?;
                tx.remove_credentials(&waiting.name, true).await?;
                tx.commit().await?;
                self.change(name, UserChange { admin: Some(is_admin), disabled: None }, Some(by)).await?
            }
            _ => self.add(name, is_admin, None, Some(by)).await?,
        };
        let link = self.issue_link(CredentialKind::SetUpLink, Some(&user.name)).await?;
        Ok((user, link))
    }

    pub async fn find(&self, name: &str) -> Result<User, UserError> {
        let name = user_name(name).map_err(|_| UserError::NotFound("user"))?;
        self.store().user(&name).await?.ok_or(UserError::NotFound("user"))
    }

    /// Changes a user's standing. Disabling them revokes their credentials and halts their accounts, whose positions
    /// are still looked after.
    pub async fn change(&self, name: &str, change: UserChange, by: Option<&UserName>) -> Result<User, UserError> {
        let user = self.find(name).await?;
        let admin = change.admin.unwrap_or(user.is_admin);
        let disabled = change.disabled.unwrap_or(user.is_disabled);
        let is_another_admin = |other: &User| other.is_admin && !other.is_disabled && other.name != user.name;
        if (disabled || !admin) && !self.all().await?.iter().any(is_another_admin) {
            return Err(UserError::Invalid("that would leave no admin".into()));
        }
        for account in self.store().accounts_of(&user.name).await? {
            let reason = if disabled && !account.has_own_halt {
                OWNER_IS_DISABLED
            } else if !disabled && account.halt.as_deref() == Some(OWNER_IS_DISABLED) {
                OWNER_WAS_DISABLED
            } else {
                continue;
            };
            self.store().set_halt(Some(&account.id), Some(reason), &self.actor(by)).await?;
        }
        let mut tx = self.store().begin().await?;
        tx.set_standing(&user.name, admin, disabled).await?;
        if disabled {
            tx.remove_credentials(&user.name, false).await?;
            tx.set_telegram(&user.name, None).await?;
        }
        tx.control(&self.actor(by), None, Control::UserChanged { user: user.name.clone(), admin, disabled })?;
        tx.commit().await?;
        self.find(name).await
    }

    /// Who acts, for the audit log. With no user it is the machine's owner.
    pub fn actor(&self, user: Option<&UserName>) -> Actor {
        Actor { user: user.cloned(), at: self.now }
    }

    fn store(&self) -> &Store {
        self.store.store()
    }
}

/// A name as it is stored: in lower case, and with no dot, which is what parts a user's name from their account's.
fn user_name(text: &str) -> Result<UserName, UserError> {
    let name = text.trim().to_lowercase();
    let is_plain = name.len() <= 20 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    let invalid = || {
        UserError::Invalid("a name has 1 to 20 letters, digits, `-` and `_`, and starts with a letter or digit".into())
    };
    name.parse().ok().filter(|_| is_plain).ok_or_else(invalid)
}
