//! How many requests may be under way, and whose.
//!
//! Each credential has a share, so that none can crowd out another, and halting and flattening have room of their own.
//! Few requests run at once, because the workers queue with them for the runtime's thread and SQLite's connection.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use axum::http::{Method, StatusCode};
use lastword_engine::users::Caller;
use lastword_gate::ids::{CredentialId, UserName};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{Problem, guard::HOOKS};

/// With [`URGENT_IN_ALL`], well under the limit on connections, so that a newcomer always finds a place.
const ORDINARY_IN_ALL: usize = 256;
const ORDINARY_FOR_A_USER: usize = 128;
const ORDINARY_FOR_A_CREDENTIAL: usize = 32;
/// The rest of a credential's requests wait their turn.
const RUNNING_FOR_A_CREDENTIAL: usize = 4;
const URGENT_IN_ALL: usize = 128;
const URGENT_FOR_A_USER: usize = 32;
const RUNNING_FOR_STRANGERS: usize = 4;
const CREDENTIAL_CHECKS_AT_ONCE: usize = 4;

/// The room that there is for requests. An urgent one is a person's halt or flatten.
pub(crate) struct Admission {
    ordinary: Arc<Semaphore>,
    ordinary_by_user: Shares<UserName>,
    ordinary_by_credential: Shares<CredentialId>,
    running_by_credential: Shares<CredentialId>,
    urgent: Arc<Semaphore>,
    urgent_by_user: Shares<UserName>,
    running_for_strangers: Arc<Semaphore>,
    running_for_hooks: Arc<Semaphore>,
    credential_checks: Semaphore,
}

/// An admitted request's room, which is free again once it has run.
pub(crate) struct Seat {
    _taken: Vec<OwnedSemaphorePermit>,
    /// `None` if it need not wait for anything.
    turns: Option<Arc<Semaphore>>,
}

/// A semaphore for each key, which lasts for as long as it is in use.
struct Shares<K> {
    size: usize,
    in_use: Mutex<BTreeMap<K, Weak<Semaphore>>>,
}

impl Default for Admission {
    fn default() -> Admission {
        Admission {
            ordinary: Semaphore::new(ORDINARY_IN_ALL).into(),
            ordinary_by_user: Shares::of_size(ORDINARY_FOR_A_USER),
            ordinary_by_credential: Shares::of_size(ORDINARY_FOR_A_CREDENTIAL),
            running_by_credential: Shares::of_size(RUNNING_FOR_A_CREDENTIAL),
            urgent: Semaphore::new(URGENT_IN_ALL).into(),
            urgent_by_user: Shares::of_size(URGENT_FOR_A_USER),
            running_for_strangers: Semaphore::new(RUNNING_FOR_STRANGERS).into(),
            running_for_hooks: Semaphore::new(RUNNING_FOR_STRANGERS).into(),
            credential_checks: Semaphore::new(CREDENTIAL_CHECKS_AT_ONCE),
        }
    }
}

impl Admission {
    /// Runs the check of a credential in its turn. Anyone can ask for one, and each reads the database.
    pub async fn checking<T>(&self, check: impl Future<Output = T>) -> T {
        let _turn = self.credential_checks.acquire().await;
        check.await
    }

    /// Finds room for a caller's request, or refuses it at once.
    pub fn admit(&self, caller: &Caller, method: &Method, path: &str) -> Result<Seat, Problem> {
        let user = &caller.user.name;
        if caller.is_person() && is_urgent(method, path) {
            let taken = take([self.urgent_by_user.of(user), self.urgent.clone()])?;
            return Ok(Seat { _taken: taken, turns: None });
        }
        let credential = &caller.credential;
        let rooms = [self.ordinary_by_credential.of(credential), self.ordinary_by_user.of(user), self.ordinary.clone()];
        Ok(Seat { _taken: take(rooms)?, turns: Some(self.running_by_credential.of(credential)) })
    }

    /// Waits for room for a request with no credential. Strangers queue and are never refused, since nothing tells the
    /// owner from the rest until they have signed in. The wait is on the connection, so the limit on connections bounds
    /// the queue.
    pub async fn admit_stranger(&self, path: &str) -> Seat {
        // Health is answered from memory.
        let turn = match path {
            "/healthz" => None,
            // Checking a password is slow, and must not hold up a signal.
            hook if hook.starts_with(HOOKS) => self.running_for_hooks.clone().acquire_owned().await.ok(),
            _ => self.running_for_strangers.clone().acquire_owned().await.ok(),
        };
        Seat { _taken: Vec::from_iter(turn), turns: None }
    }
}

impl Seat {
    /// Runs the request, once it is its credential's turn.
    pub async fn run<T>(self, request: impl Future<Output = T>) -> T {
        let Some(turns) = &self.turns else { return request.await };
        let _turn = turns.acquire().await;
        request.await
    }
}

impl<K: Ord + Clone> Shares<K> {
    fn of_size(size: usize) -> Shares<K> {
        Shares { size, in_use: Mutex::default() }
    }

    fn of(&self, key: &K) -> Arc<Semaphore> {
        let mut in_use = self.in_use.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(share) = in_use.get(key).and_then(Weak::upgrade) {
            return share;
        }
        in_use.retain(|_, share| share.strong_count() > 0);
        let share = Arc::new(Semaphore::new(self.size));
        in_use.insert(key.clone(), Arc::downgrade(&share));
        share
    }
}

/// A place in each of these, or in none.
fn take(rooms: impl IntoIterator<Item = Arc<Semaphore>>) -> Result<Vec<OwnedSemaphorePermit>, Problem> {
    let busy = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "BUSY", "too many requests are under way");
    rooms.into_iter().map(|room| room.try_acquire_owned().map_err(busy)).collect()
}

/// Whether a request halts or flattens, from the API or the dashboard.
fn is_urgent(method: &Method, path: &str) -> bool {
    let steps: Vec<_> = path.split('/').skip(1).collect();
    match steps[..] {
        ["halt" | "flatten"] | ["v1", "accounts", _, "flatten"] => method == Method::POST,
        ["v1", "halts"] | ["v1", "halts", _] | ["v1", "service", "halt"] => method == Method::PUT,
        _ => false,
    }
}
