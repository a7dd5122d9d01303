//! Which of `status`'s faults to tell each chat: one that has lasted from one check to the next, once.

use std::{collections::BTreeSet, time::Duration};

use lastword_engine::{
    health::Condition,
    records::StoreError,
    service::{Service, Status},
    users::LinkedChat,
};
use maud::Markup;
use tokio::time::Instant;

use super::messages;

const CHECK_EVERY: Duration = Duration::from_secs(60);

/// What each chat's faults were at the last check, and which of them it has been told.
pub struct FaultWatch {
    checked_at: Instant,
    /// At the last check, by chat and subject.
    seen: BTreeSet<(i64, String)>,
    told: BTreeSet<(i64, String)>,
    /// The chats that have been told that the service is unwell, and not yet that it is well.
    worried: BTreeSet<i64>,
}

impl FaultWatch {
    pub fn new() -> FaultWatch {
        FaultWatch {
            checked_at: Instant::now(),
            seen: BTreeSet::new(),
            told: BTreeSet::new(),
            worried: BTreeSet::new(),
        }
    }

    /// What to send to which chat, if a check is due.
    pub async fn news(&mut self, service: &Service, linked: &[LinkedChat]) -> Result<Vec<(i64, Markup)>, StoreError> {
        // An outage has an alarm of its own, and every worker's failure would only repeat it.
        if self.checked_at.elapsed() < CHECK_EVERY || service.node_health().database.is_some() {
            return Ok(Vec::new());
        }
        // Read everything first, so that a failed read marks nothing as told.
        let mut statuses = Vec::new();
        for chat in linked {
            let accounts = service.accounts_of(&chat.user.name).await?;
            statuses.push((chat.id, service.status(accounts).await?));
        }

        let mut news = Vec::new();
        let mut seen = BTreeSet::new();
        for (chat, status) in statuses {
            let health_faults = status.health.faults();
            for (subject, fault) in subjects(&status) {
                let key = (chat, subject);
                if self.seen.contains(&key) && self.told.insert(key.clone()) {
                    news.push((chat, messages::alert(fault)));
                    if health_faults.contains(fault) {
                        self.worried.insert(chat);
                    }
                }
                seen.insert(key);
            }
            if status.health.condition() == Condition::Ok && self.worried.remove(&chat) {
                news.push((chat, messages::resolved("Every worker is doing its work again.")));
            }
        }
        self.told.retain(|key| seen.contains(key));
        self.seen = seen;
        self.checked_at = Instant::now();
        Ok(news)
    }
}

/// Each fault, after what identifies it. The cause of a service's fault can be worded anew each time.
fn subjects(status: &Status) -> impl Iterator<Item = (String, &String)> {
    let faults = status.faults.iter().map(|fault| (fault.split(": ").next().unwrap_or_default().to_owned(), fault));
    faults.chain(status.notes.iter().map(|note| (subject_of_note(note), note)))
}

/// What identifies a note: its account and what it is about, without the times and prices that change at every
/// read.
fn subject_of_note(note: &str) -> String {
    let (account, rest) = note.split_once(": ").unwrap_or(("", note));
    let (about, detail) = rest.split_once([',', ':']).unwrap_or((rest, ""));
    format!("{account}: {about}: {}", detail.replace(|letter: char| letter.is_ascii_digit(), ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_that_is_only_read_again_is_the_same_note() {
        let bare = |account, time| {
            subject_of_note(&format!("Account {account}: LONG 2 ETHUSDT, NO STOP at the venue at 2026-01-31T{time}Z."))
        };
        assert_eq!(bare("a1", "12:00:05"), bare("a1", "12:01:05"));
        assert_ne!(bare("a1", "12:00:05"), bare("a2", "12:00:05"));
    }
}
