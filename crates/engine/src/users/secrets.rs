//! Passwords and tokens. Neither is ever stored: only a hash of each is.

use argon2::{Argon2, PasswordHasher, PasswordVerifier, password_hash::phc::PasswordHash};
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::UserError;

const PASSWORD_CHARS: std::ops::RangeInclusive<usize> = 10..=256;

/// Each hash takes 19 MB and a core, so a flood of sign-ins has to queue.
static HASHING: Semaphore = Semaphore::const_new(1);

pub(super) fn new_token() -> Result<SecretString, UserError> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| UserError::Failed(error.to_string()))?;
    Ok(format!("lw_{}", hex::encode(bytes)).into())
}

/// What is stored in a token's place. A token is long and random, so a quick hash is enough.
pub(super) fn token_hash(token: &str) -> String {
    hex::encode(Sha256::digest(token.trim()))
}

pub(super) async fn password_hash(password: &SecretString) -> Result<String, UserError> {
    if !PASSWORD_CHARS.contains(&password.expose_secret().chars().count()) {
        return Err(UserError::Invalid("a password has 10 to 256 characters".into()));
    }
    let hashed =
        off_thread(password, |password| Argon2::default().hash_password(password).map(|hash| hash.to_string())).await?;
    hashed.map_err(|error| UserError::Failed(error.to_string()))
}

/// Whether a password has this hash. With no hash it takes as long all the same, so that the time does not tell who
/// is a user.
pub(super) async fn password_matches(password: &SecretString, hash: Option<String>) -> Result<bool, UserError> {
    let check = move |password: &[u8]| match hash.and_then(|hash| PasswordHash::new(&hash).ok()) {
        Some(hash) => Argon2::default().verify_password(password, &hash).is_ok(),
        None => std::hint::black_box(Argon2::default().hash_password(password)).is_ok_and(|_| false),
    };
    off_thread(password, check).await
}

/// Runs `work` on a password, in its turn and off the runtime's thread.
async fn off_thread<T: Send + 'static>(
    password: &SecretString,
    work: impl FnOnce(&[u8]) -> T + Send + 'static,
) -> Result<T, UserError> {
    let turn = HASHING.acquire().await;
    let password = password.clone();
    let done = tokio::task::spawn_blocking(move || {
        // The turn lasts as long as the work, even if the caller gives up.
        let _turn = turn;
        work(password.expose_secret().as_bytes())
    });
    done.await.map_err(|error| UserError::Failed(error.to_string()))
}
