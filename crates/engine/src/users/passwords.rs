//! Setting and checking passwords, and remembering a browser in which one was right.

use lastword_gate::ids::UserName;
use lastword_store::{Control, CredentialKind, HasStore, User};
use secrecy::SecretString;

use super::{
    Issued, UserError, Users,
    secrets::{password_hash, password_matches, token_hash},
    user_name,
};

impl<D: HasStore> Users<'_, D> {
    /// Sets a password. Whoever knew the old one loses their sessions, personal tokens and Telegram link with it.
    pub async fn set_password(&self, user: &UserName, password: &SecretString) -> Result<(), UserError> {
        // Hash first: it is slow, and the transaction holds SQLite's only connection.
        let hash = password_hash(password).await?;
        let mut tx = self.store().begin().await?;
        tx.set_password(user, &hash).await?;
        tx.remove_credentials(user, true).await?;
        tx.set_telegram(user, None).await?;
        tx.control(&self.actor(Some(user)), None, Control::PasswordSet)?;
        Ok(tx.commit().await?)
    }

    /// Issues the link with which a user who has lost their password chooses another. The old one works until then.
    pub async fn offer_reset(&self, name: &str, by: &UserName) -> Result<Issued, UserError> {
        let user = self.find(name).await?;
        if user.is_disabled {
            return Err(UserError::Invalid(format!("{} is disabled; enable them first", user.name)));
        }
        let mut tx = self.store().begin().await?;
        tx.remove_links(&user.name, CredentialKind::SetUpLink).await?;
        tx.control(&self.actor(Some(by)), None, Control::PasswordResetOffered { user: user.name.clone() })?;
        tx.commit().await?;
        self.issue_link(CredentialKind::SetUpLink, Some(&user.name)).await
    }

    /// The user, if this is their password.
    pub async fn check_password(&self, name: &str, password: &SecretString) -> Result<User, UserError> {
        let hash = match user_name(name) {
            Ok(name) => self.store().password_hash(&name).await?,
            Err(_) => None,
        };
        if password_matches(password, hash).await? { self.find(name).await } else { Err(UserError::WrongPassword) }
    }

    /// What a browser keeps to show that this user has signed in there. It derives from the password's salted hash, so
    /// it cannot be guessed, and a new password ends it.
    pub async fn browser_mark(&self, name: &UserName) -> Result<Option<String>, UserError> {
        let hash = self.store().password_hash(name).await?;
        Ok(hash.map(|hash| token_hash(&format!("browser {hash}"))))
    }

    pub async fn is_browser_mark_of(&self, name: &str, shown: &str) -> Result<bool, UserError> {
        let Ok(name) = user_name(name) else { return Ok(false) };
        // Hashes are compared, so that the time taken tells nothing of the mark.
        Ok(self.browser_mark(&name).await?.is_some_and(|mark| token_hash(&mark) == token_hash(shown)))
    }

    /// Uses up a set-up link to choose a password. The link names its user, unless it makes the first admin.
    pub async fn set_up(&self, token: &str, name: &str, password: &SecretString) -> Result<User, UserError> {
        let link = self.peek(token, CredentialKind::SetUpLink).await?;
        let name = match &link.user {
            Some(invited) => invited.clone(),
            None => user_name(name)?,
        };
        let actor = self.actor(Some(&name));
        let hash = password_hash(password).await?;

        let mut tx = self.store().begin().await?;
        if !tx.remove_credential(&link.id).await? {
            return Err(UserError::BadLink);
        }
        if link.user.is_none() {
            if !tx.add_user(&name, true, self.now).await? {
                return Err(UserError::Taken(name));
            }
            tx.control(&actor, None, Control::UserAdded { user: name.clone(), admin: true })?;
        }
        tx.set_password(&name, &hash).await?;
        // An earlier link for the same user must not be able to replace this password.
        tx.remove_credentials(&name, true).await?;
        tx.set_telegram(&name, None).await?;
        tx.control(&actor, None, Control::PasswordSet)?;
        tx.commit().await?;
        self.find(name.as_str()).await
    }
}
