//! Keeps requests under one rate limit by making them wait, and decides who waits.
//!
//! A venue counts a request when it arrives, which is some time between our sending it and its reply. So a request
//! holds its slot until one whole window after the reply, and no window of the venue's can ever hold too many.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use tokio::{
    sync::Notify,
    time::{Instant, timeout_at},
};

use super::locked;

/// A request with no reply yet is taken to have arrived after this long, or never.
const ARRIVES_WITHIN: Duration = Duration::from_secs(2);
/// Entries begin this far apart, so that the first does not share the processor and the database with all the others.
const ENTRY_SPACING: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy)]
pub(crate) struct Rate {
    requests: usize,
    window: Duration,
    /// How many slots each lane leaves free for the one above it, so that what is urgent need not wait for a window.
    margin: usize,
}

impl Rate {
    pub const fn new(requests: usize, seconds: u64) -> Rate {
        Rate { requests, window: Duration::from_secs(seconds), margin: 0 }
    }

    pub const fn with_margin(self, margin: usize) -> Rate {
        Rate { margin, ..self }
    }
}

/// The first goes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rank {
    Exit,
    EntryUnderWay,
    NewEntry,
    Watch,
    Routine,
}

impl Rank {
    const ALL: [Rank; 5] = [Rank::Exit, Rank::EntryUnderWay, Rank::NewEntry, Rank::Watch, Rank::Routine];

    /// How many slots it may hold ahead of entries, so that it never starves.
    fn share_of(self, rate: Rate) -> usize {
        match self {
            Rank::Watch => rate.requests.div_ceil(5),
            Rank::Routine => rate.requests.div_ceil(20),
            Rank::Exit | Rank::EntryUnderWay | Rank::NewEntry => 0,
        }
    }
}

pub(super) struct Pacer {
    rate: Rate,
    /// One for each rank. Whoever holds it is at the front, and tokio hands it on in order of arrival.
    lines: [tokio::sync::Mutex<()>; Rank::ALL.len()],
    ledger: Mutex<Ledger>,
    changed: Notify,
}

/// When a slot is free again, and a number that tells it from the others.
type SlotKey = (Instant, u64);

#[derive(Default)]
struct Ledger {
    slots: BTreeMap<SlotKey, Rank>,
    slots_made: u64,
    /// By rank.
    held: [usize; Rank::ALL.len()],
    waiting: [usize; Rank::ALL.len()],
    next_entry_at: Option<Instant>,
}

impl Ledger {
    fn insert(&mut self, rank: Rank, free_at: Instant) -> SlotKey {
        self.slots_made += 1;
        self.held[rank as usize] += 1;
        self.slots.insert((free_at, self.slots_made), rank);
        (free_at, self.slots_made)
    }

    fn remove(&mut self, key: SlotKey) -> Option<Rank> {
        self.slots.remove(&key).inspect(|rank| self.held[*rank as usize] -= 1)
    }

    fn next_free(&self) -> Option<SlotKey> {
        self.slots.keys().next().copied()
    }

    /// Its place in the order of going, and how many margins it has to leave free.
    fn standing(&self, rank: Rank, rate: Rate) -> ((u8, Rank), usize) {
        let is_owed = self.held[rank as usize] < rank.share_of(rate);
        let (tier, margins) = match rank {
            Rank::Exit => (0, 0),
            _ if is_owed => (1, 1),
            Rank::EntryUnderWay | Rank::NewEntry => (2, 1),
            Rank::Watch => (2, 2),
            Rank::Routine => (2, 3),
        };
        ((tier, rank), margins)
    }
}

impl Pacer {
    pub fn new(rate: Rate) -> Arc<Pacer> {
        Arc::new(Pacer { rate, lines: Default::default(), ledger: Mutex::default(), changed: Notify::new() })
    }

    /// Waits for its turn, and for room for `count` requests.
    pub async fn take(self: &Arc<Self>, rank: Rank, count: usize) -> Vec<Slot> {
        let _waiting = Waiting::begin(self, rank);
        let _front = self.lines[rank as usize].lock().await;
        loop {
            let changed = self.changed.notified();
            match self.try_take(rank, count) {
                Ok(slots) => return slots,
                Err(look_again_at) => {
                    // It looks again whether the ledger has changed or the time has come.
                    let _ = timeout_at(look_again_at, changed).await;
                }
            }
        }
    }

    fn try_take(self: &Arc<Self>, rank: Rank, count: usize) -> Result<Vec<Slot>, Instant> {
        let now = Instant::now();
        let mut ledger = locked(&self.ledger);
        while let Some(key) = ledger.next_free().filter(|(free_at, _)| *free_at <= now) {
            ledger.remove(key);
        }

        let (place, margins) = ledger.standing(rank, self.rate);
        let is_ahead = |other: Rank| ledger.waiting[other as usize] > 0 && ledger.standing(other, self.rate).0 < place;
        let has_room = ledger.slots.len() + count + margins * self.rate.margin <= self.rate.requests;
        if !has_room || Rank::ALL.into_iter().any(is_ahead) {
            return Err(ledger.next_free().map_or(now + self.rate.window, |(free_at, _)| free_at));
        }
        if rank == Rank::NewEntry {
            if let Some(later) = ledger.next_entry_at.filter(|at| *at > now) {
                return Err(later);
            }
            ledger.next_entry_at = Some(now + ENTRY_SPACING);
        }
        let free_at = now + ARRIVES_WITHIN + self.rate.window;
        Ok((0..count)
            .map(|_| Slot { pacer: self.clone(), key: ledger.insert(rank, free_at), is_used: false })
            .collect())
    }
}

struct Waiting<'a>(&'a Pacer, Rank);

impl Waiting<'_> {
    fn begin(pacer: &Pacer, rank: Rank) -> Waiting<'_> {
        locked(&pacer.ledger).waiting[rank as usize] += 1;
        Waiting(pacer, rank)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        locked(&self.0.ledger).waiting[self.1 as usize] -= 1;
        self.0.changed.notify_waiters();
    }
}

/// Room for one request. If it is dropped unused, it is free again at once.
pub(super) struct Slot {
    pacer: Arc<Pacer>,
    key: SlotKey,
    is_used: bool,
}

impl Slot {
    /// One that is kept for long without being used is given to others.
    pub fn has_lapsed(&self) -> bool {
        self.key.0 <= Instant::now()
    }

    pub fn note_sent(&mut self) {
        self.is_used = true;
        self.hold_until(Instant::now() + ARRIVES_WITHIN + self.pacer.rate.window);
    }

    pub fn note_reply(mut self) {
        let free_at = Instant::now() + self.pacer.rate.window;
        if free_at < self.key.0 {
            self.hold_until(free_at);
        }
    }

    fn hold_until(&mut self, free_at: Instant) {
        let mut ledger = locked(&self.pacer.ledger);
        let rank = ledger.remove(self.key).unwrap_or(Rank::EntryUnderWay);
        self.key = ledger.insert(rank, free_at);
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if !self.is_used {
            locked(&self.pacer.ledger).remove(self.key);
        }
        self.pacer.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use tokio::{task::JoinSet, time::sleep};

    use super::*;

    const RATE: Rate = Rate::new(100, 5).with_margin(5);

    /// Asks at once for every request of every group, and gives the second in which each was sent.
    async fn send_all(groups: &[(Rank, usize)]) -> Vec<(Rank, u64)> {
        let pacer = Pacer::new(RATE);
        let started = Instant::now();
        let mut requests = JoinSet::new();
        for rank in groups.iter().flat_map(|(rank, count)| std::iter::repeat_n(*rank, *count)) {
            let pacer = pacer.clone();
            requests.spawn(async move {
                let mut slot = pacer.take(rank, 1).await.remove(0);
                slot.note_sent();
                slot.note_reply();
                (rank, started.elapsed().as_secs())
            });
        }
        requests.join_all().await
    }

    fn sent_at(sent: &[(Rank, u64)], rank: Rank, second: u64) -> usize {
        sent.iter().filter(|request| **request == (rank, second)).count()
    }

    #[tokio::test(start_paused = true)]
    async fn each_lane_leaves_room_for_those_above_it() {
        let ranks = [Rank::Routine, Rank::Watch, Rank::EntryUnderWay, Rank::Exit];
        let sent = send_all(&ranks.map(|rank| (rank, if rank == Rank::Routine { 85 } else { 5 }))).await;
        assert!(sent.iter().all(|(_, second)| *second == 0));
        assert_eq!(sent_at(&send_all(&[(Rank::Routine, 200)]).await, Rank::Routine, 0), 85);
    }

    #[tokio::test(start_paused = true)]
    async fn under_load_exits_go_first_and_the_others_keep_their_shares() {
        let groups = [(Rank::EntryUnderWay, 500), (Rank::Routine, 500), (Rank::Watch, 500), (Rank::Exit, 105)];
        let sent = send_all(&groups).await;
        assert_eq!([0, 5].map(|second| sent_at(&sent, Rank::Exit, second)), [5, 100]);
        let third_window = [Rank::EntryUnderWay, Rank::Watch, Rank::Routine].map(|rank| sent_at(&sent, rank, 10));
        assert_eq!(third_window, [70, 20, 5]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_slot_is_held_for_a_window_after_its_reply_and_not_at_all_if_it_is_unused() {
        let pacer = Pacer::new(Rate::new(1, 5));
        let started = Instant::now();
        drop(pacer.take(Rank::Exit, 1).await);
        let mut slot = pacer.take(Rank::Exit, 1).await.remove(0);
        slot.note_sent();
        sleep(Duration::from_secs(1)).await;
        slot.note_reply();
        pacer.take(Rank::Exit, 1).await;
        assert_eq!(started.elapsed().as_secs(), 6);
    }
}
