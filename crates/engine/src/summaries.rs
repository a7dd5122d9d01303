//! Summaries of a whole history, kept in memory so that a page need not read that history again.
//!
//! Each is kept with the revision of what it was made from, and so is known to be either current or not.

use std::{
    any::Any,
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use async_trait::async_trait;
use jiff::Timestamp;
use lastword_store::{Store, StoreError, Topic};
use tokio::{
    sync::{OwnedMutexGuard, Semaphore},
    time::Instant,
};

use crate::{clock::Clock, service::Service};

/// Beyond this many, the one that has gone unasked for longest is dropped.
const MOST_KEPT: usize = 32;
/// A reader would rather wait this long than be shown an old answer.
const WORTH_WAITING_FOR: Duration = Duration::from_millis(250);
/// A slow answer rests for this many times as long as it took, so that an open page cannot keep a core busy.
const REST_FACTOR: u32 = 4;

/// Each holds a whole history in memory while it is worked out.
static WORKING_OUT: Semaphore = Semaphore::const_new(2);

/// Something to be worked out from a whole history. Equal questions share one answer, so a question has to hold all
/// that its answer depends on, who is asking included.
#[async_trait]
pub trait Question: PartialEq + Send + Sync + 'static {
    type Answer: Send + Sync + 'static;
    const TOPIC: Topic;

    async fn answer(&self, store: &Store) -> Result<Self::Answer, StoreError>;
}

/// An answer, and whether it can still be believed.
pub struct Summary<A> {
    pub answer: Arc<A>,
    /// When it was made, if the database has changed since. A new one is then on its way.
    pub outdated_since: Option<Timestamp>,
}

/// The kept answers, each as a [`Slot`], the latest asked for first.
#[derive(Default)]
pub(crate) struct Summaries(Mutex<VecDeque<Arc<dyn Any + Send + Sync>>>);

struct Slot<Q: Question> {
    question: Q,
    kept: Mutex<Option<Arc<Kept<Q::Answer>>>>,
    /// Held while an answer is worked out, so that many readers cause one pass over the history.
    turn: Arc<tokio::sync::Mutex<()>>,
}

struct Kept<A> {
    answer: Arc<A>,
    revision: i64,
    made_at: Timestamp,
    took: Duration,
    finished: Instant,
}

impl Service {
    /// An answer that covers everything committed before this call, however long that takes.
    pub async fn current_answer<Q: Question>(&self, question: Q) -> Result<Arc<Q::Answer>, StoreError> {
        let slot = self.summaries.slot_of(question);
        let revision = self.store.revision(Q::TOPIC).await?;
        self.answer_as_of(&slot, revision).await
    }

    /// The same, unless it is slow to work out and an earlier one is kept. That is then given at once, marked as
    /// outdated, while the next is made.
    pub async fn summary<Q: Question>(&self, question: Q) -> Result<Summary<Q::Answer>, StoreError> {
        let slot = self.summaries.slot_of(question);
        let revision = self.store.revision(Q::TOPIC).await?;
        let slow_and_old = slot.kept().filter(|kept| kept.revision < revision && kept.took > WORTH_WAITING_FOR);
        let Some(old) = slow_and_old else {
            return Ok(Summary { answer: self.answer_as_of(&slot, revision).await?, outdated_since: None });
        };
        let has_rested = old.finished.elapsed() >= old.took * REST_FACTOR;
        if has_rested && let Ok(turn) = slot.turn.clone().try_lock_owned() {
            let store = self.store.clone();
            let clock = self.clock.clone();
            tokio::spawn(async move {
                if let Err(error) = slot.work_out(&store, clock.as_ref(), turn).await {
                    tracing::warn!("a summary stays out of date: {error}");
                }
            });
        }
        Ok(Summary { answer: old.answer.clone(), outdated_since: Some(old.made_at) })
    }

    async fn answer_as_of<Q: Question>(&self, slot: &Slot<Q>, revision: i64) -> Result<Arc<Q::Answer>, StoreError> {
        // Whoever has the turn may be making the very answer that is wanted.
        let turn = slot.turn.clone().lock_owned().await;
        match slot.kept().filter(|kept| kept.revision >= revision) {
            Some(kept) => Ok(kept.answer.clone()),
            None => slot.work_out(&self.store, self.clock.as_ref(), turn).await,
        }
    }
}

impl Summaries {
    fn slot_of<Q: Question>(&self, question: Q) -> Arc<Slot<Q>> {
        let mut slots = locked(&self.0);
        let is_its_own = |slot: &Slot<Q>| slot.question == question;
        let place = slots.iter().position(|slot| slot.downcast_ref().is_some_and(is_its_own));
        let known = place.and_then(|place| slots.remove(place)?.downcast().ok());
        let slot = known.unwrap_or_else(|| Arc::new(Slot { question, kept: Mutex::default(), turn: Arc::default() }));
        slots.push_front(slot.clone());
        slots.truncate(MOST_KEPT);
        slot
    }
}

impl<Q: Question> Slot<Q> {
    fn kept(&self) -> Option<Arc<Kept<Q::Answer>>> {
        locked(&self.kept).clone()
    }

    async fn work_out(
        &self,
        store: &Store,
        clock: &dyn Clock,
        _turn: OwnedMutexGuard<()>,
    ) -> Result<Arc<Q::Answer>, StoreError> {
        let _room = WORKING_OUT.acquire().await;
        // Read before the history, so that a change meanwhile leaves the answer outdated, and never wrongly current.
        let made_at = clock.now();
        let revision = store.revision(Q::TOPIC).await?;
        let started = Instant::now();
        let answer = Arc::new(self.question.answer(store).await?);
        let kept =
            Kept { answer: answer.clone(), revision, made_at, took: started.elapsed(), finished: Instant::now() };
        *locked(&self.kept) = Some(kept.into());
        Ok(answer)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
