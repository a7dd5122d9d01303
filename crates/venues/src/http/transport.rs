//! One account's requests: each waits its turn, is signed, and is sent once.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::{SignedDuration, Timestamp};
use lastword_gate::{names::Venue, wrapper::clipped};
use reqwest::{Method, StatusCode, header::HeaderValue};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    Access, Keys, Lane, Pause, Rate, Turn, WireRequest,
    lane::{current_lane, is_too_late, queueing},
    locked,
    network::{Host, Sender},
    pacer::{Rank, Slot},
    size,
};
use crate::VenueError;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);
/// Bounds our own queues. An exit is never given up for them.
const LONGEST_QUEUE: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// The most that one entry usually sends. What it does not use goes back.
const REQUESTS_PER_ENTRY: usize = 7;

pub(crate) struct Request<'a> {
    pub method: Method,
    /// The venue's own, which [`Access::base_url`] overrides.
    pub host: &'static str,
    pub path: &'a str,
    /// Already encoded, so that the bytes signed are the bytes sent.
    pub query: &'a str,
    pub body: &'a str,
    /// It carries no key, so the venue counts it against the address and not the account.
    pub is_public: bool,
}

impl Request<'_> {
    pub fn target(&self) -> String {
        if self.query.is_empty() { self.path.to_owned() } else { format!("{}?{}", self.path, self.query) }
    }
}

pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: BTreeMap<String, String>,
    /// Null if it was not JSON. Such a body, often a gateway's HTML, is never quoted.
    pub body: Value,
}

impl Reply {
    pub fn number_in_header(&self, name: &str) -> Option<i64> {
        self.headers.get(name)?.parse().ok()
    }

    /// Whether the venue itself has dealt with the request, even if only to refuse it.
    fn is_from_the_venue(&self) -> bool {
        !self.status.is_server_error() && (!self.body.is_null() || self.status == StatusCode::NO_CONTENT)
    }
}

/// The pause that a reply asks for in its venue's own way, given the venue's time.
type PauseAsked = fn(&Reply, Timestamp) -> Option<Pause>;

pub(crate) struct Transport {
    pub access: Access,
    /// The host that takes orders, and this account there.
    home: Arc<Host>,
    sender: Arc<Sender>,
    pause_asked: PauseAsked,
}

impl Transport {
    pub fn new(access: Access, home: &'static str, pause_asked: PauseAsked) -> Transport {
        let home = access.network.host(base_of(&access, home));
        let sender = home.sender(access.keys.as_ref().map(Keys::fingerprint));
        Transport { access, home, sender, pause_asked }
    }

    pub fn keys(&self) -> Result<&Keys, VenueError> {
        let unset = || not_sent("the account's key is not set where this process runs");
        self.access.keys.as_ref().ok_or_else(unset)
    }

    pub fn pause(&self) -> Option<Pause> {
        locked(&self.sender.quiet).pause()
    }

    pub async fn entry_turn(&self) -> Turn {
        let slots = timeout(LONGEST_QUEUE, self.home.pacer.take(Rank::NewEntry, REQUESTS_PER_ENTRY)).await;
        locked(&self.sender.set_aside).extend(slots.unwrap_or_default());
        Turn(Some(self.sender.clone()))
    }

    /// `account_id` is asked until it has answered with one.
    pub async fn identities(
        &self,
        venue: Venue,
        account_id: impl Future<Output = Result<Option<String>, VenueError>>,
    ) -> Result<Vec<String>, VenueError> {
        let scope = format!("{venue} {}", if self.access.is_live { "live" } else { "demo" });
        let key = format!("{scope} key {} at {}", self.keys()?.fingerprint(), base_of(&self.access, "its own host"));
        let id = match self.sender.account_id.get() {
            Some(known) => Some(known),
            None => account_id.await?.map(|id| self.sender.account_id.get_or_init(|| clipped(&id, 64))),
        };
        Ok(id.map(|id| format!("{scope} account {id}")).into_iter().chain([key]).collect())
    }

    /// Entries share a read of public data, since one setup sends every account for the same terms and price.
    pub async fn read_or_share(
        &self,
        request: &Request<'_>,
        read: impl Future<Output = Result<Value, VenueError>>,
    ) -> Result<Value, VenueError> {
        if request.is_public && current_lane() == Lane::Entry {
            // At OKX one host serves both environments.
            self.home.shared(format!("{} {}", self.access.is_live, request.target()), read).await
        } else {
            read.await
        }
    }

    /// Waits for its turn first. `headers` is called after that wait, so that a signature's time is fresh.
    pub async fn send(
        &self,
        request: &Request<'_>,
        limit: (&str, Rate),
        headers: impl FnOnce() -> Result<Vec<(&'static str, String)>, VenueError>,
    ) -> Result<Reply, VenueError> {
        let base = base_of(&self.access, request.host);
        let (lane, rank) = self.standing();
        let turn = queueing(self.wait_for_turn(request, limit, lane, rank));
        let mut slots = match lane {
            Lane::Exit => turn.await?,
            _ => timeout(LONGEST_QUEUE, turn).await.map_err(|_| not_sent("too many requests are waiting"))??,
        };

        let mut headers = headers()?;
        if headers.iter().any(|(_, text)| HeaderValue::from_str(text).is_err()) {
            return Err(not_sent("a key has characters that no key has"));
        }
        if !request.body.is_empty() {
            headers.push(("content-type", "application/json".into()));
        }
        if is_too_late() {
            return Err(not_sent("its time had run out"));
        }
        let signed = WireRequest {
            method: request.method.clone(),
            base: base.to_owned(),
            path: request.path.to_owned(),
            query: request.query.to_owned(),
            headers,
            body: request.body.to_owned(),
        };

        let sent_at = Instant::now();
        for slot in &mut slots {
            slot.note_sent();
        }
        let reply = self.exchange(signed).await;
        for slot in slots {
            slot.note_reply();
        }
        let reply = reply.map_err(|cause| VenueError::Unknown(format!("{} at {base}: {cause}", request.path)))?;
        match self.pause_in(&reply) {
            Some(pause) => locked(&self.sender.quiet).begin(pause, lane),
            None if reply.is_from_the_venue() => locked(&self.sender.quiet).end(sent_at),
            None => {}
        }
        Ok(reply)
    }

    fn standing(&self) -> (Lane, Rank) {
        match current_lane() {
            Lane::Exit => (Lane::Exit, Rank::Exit),
            Lane::Entry => (Lane::Entry, Rank::EntryUnderWay),
            // Market data is a few requests on which every account's entries and exits depend.
            _ if self.access.keys.is_none() => (Lane::Watch, Rank::EntryUnderWay),
            Lane::Watch => (Lane::Watch, Rank::Watch),
            Lane::Routine => (Lane::Routine, Rank::Routine),
        }
    }

    /// Gives a slot under the endpoint's limit, and one under the host's.
    async fn wait_for_turn(
        &self,
        request: &Request<'_>,
        (bucket, rate): (&str, Rate),
        lane: Lane,
        rank: Rank,
    ) -> Result<Vec<Slot>, VenueError> {
        let host = self.access.network.host(base_of(&self.access, request.host));
        let counted_against = if request.is_public { host.sender(None) } else { self.sender.clone() };
        let bucket = counted_against.bucket(bucket, rate);
        loop {
            let was_paused = self.pause().is_some();
            let pause_ends = locked(&self.sender.quiet).admit(lane)?;
            if let Some(end) = pause_ends {
                sleep_until(end).await;
                continue;
            }
            let mut slots = bucket.take(rank, 1).await;
            match self.slot_set_aside(&host, lane) {
                Some(slot) => slots.push(slot),
                None => slots.extend(host.pacer.take(rank, 1).await),
            }
            // A pause can have begun while it queued.
            if was_paused || self.pause().is_none() {
                return Ok(slots);
            }
        }
    }

    /// An entry first looks at the account's live orders, so watching them can use its slots too.
    fn slot_set_aside(&self, host: &Arc<Host>, lane: Lane) -> Option<Slot> {
        if !matches!(lane, Lane::Entry | Lane::Watch) || !Arc::ptr_eq(host, &self.home) {
            return None;
        }
        locked(&self.sender.set_aside).pop().filter(|slot| !slot.has_lapsed())
    }

    async fn exchange(&self, request: WireRequest) -> Result<Reply, String> {
        let reply = timeout(REQUEST_TIMEOUT, self.access.network.wire.send(request)).await;
        let reply = reply.map_err(|_| format!("timed out after {} s", REQUEST_TIMEOUT.as_secs()))??;
        let status = StatusCode::from_u16(reply.status).map_err(|error| error.to_string())?;
        Ok(Reply { status, headers: reply.headers, body: size::parse(&reply.body)? })
    }

    /// The longer of what HTTP and the venue's own protocol ask for.
    fn pause_in(&self, reply: &Reply) -> Option<Pause> {
        let by_http = (reply.status == StatusCode::TOO_MANY_REQUESTS).then(|| {
            let seconds = reply.number_in_header("retry-after").unwrap_or(1).max(1).unsigned_abs();
            let cause = "the venue answered HTTP 429, which means too many requests".into();
            Pause { cause, remaining: Duration::from_secs(seconds).min(LONGEST_PAUSE) }
        });
        by_http.into_iter().chain((self.pause_asked)(reply, self.venue_time())).max_by_key(|pause| pause.remaining)
    }

    /// A venue's message, which may quote what we sent.
    pub fn safe(&self, message: &str) -> String {
        let keys = self.access.keys.iter();
        let secrets = keys.flat_map(|keys| [Some(&keys.secret), Some(&keys.key), keys.passphrase.as_ref()]).flatten();
        clipped(&secrets.fold(message.to_owned(), |text, secret| text.replace(secret.expose_secret(), "[key]")), 300)
    }

    /// By our own clock.
    pub fn now(&self) -> Timestamp {
        self.access.network.now()
    }

    pub fn clock_offset(&self) -> Option<SignedDuration> {
        *locked(&self.home.clock_offset)
    }

    /// The reply took time to come, so this runs a little behind the venue, which is the safe side.
    pub fn set_venue_time(&self, time: Timestamp) -> SignedDuration {
        *locked(&self.home.clock_offset).insert(time.duration_since(self.now()))
    }

    pub fn venue_time(&self) -> Timestamp {
        self.now().saturating_add(self.clock_offset().unwrap_or_default()).unwrap_or_default()
    }
}

fn base_of<'a>(access: &'a Access, venues_own: &'static str) -> &'a str {
    access.base_url.as_ref().map_or(venues_own, |url| &url.0)
}

fn not_sent(why: &str) -> VenueError {
    VenueError::Refused(format!("not sent, because {why}"))
}
