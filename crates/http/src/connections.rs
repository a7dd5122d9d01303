//! Accepts connections, up to a limit that leaves the process files for its venues and its database.
//!
//! At the limit a newcomer is not refused, since it may be the owner. The connection that has been idle longest makes
//! way for it. One whose request is being worked on never does.

use std::{
    net::SocketAddr,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError, Weak},
    time::Duration,
};

use axum::{Router, extract::ConnectInfo};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::{Instant, sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

const MAX_CONNECTIONS: usize = 512;
/// With fewer free places than this, no connection is kept alive for a second request.
const CROWDED_BELOW: usize = 64;
/// With so few idle, the rest are being served and will soon free a place, so a slow newcomer is left in peace.
const IDLE_TOLERATED: usize = 64;
/// For a request's whole header, counted from the opening of the connection or from the last reply.
const TIME_FOR_HEADER: Duration = Duration::from_secs(20);
const TIME_TO_READ_REPLY: Duration = Duration::from_secs(120);
/// A new connection has this long to send a request before it can be asked to make way.
const TIME_TO_SPEAK: Duration = Duration::from_secs(1);
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(20);
const REST_AFTER_ERROR: Duration = Duration::from_millis(200);
const MAX_HEADER_BYTES: usize = 64 << 10;

/// One open connection. Each of its requests carries it as an extension.
pub(crate) struct Connection {
    peer: SocketAddr,
    opened_at: Instant,
    /// `None` while the service is working on a request of its.
    idle_since: Mutex<Option<Instant>>,
    asked_to_make_way: Notify,
    place: OwnedSemaphorePermit,
}

/// Serves connections on `tasks`, until `stop`.
pub(crate) async fn accept(listener: TcpListener, router: Router, tasks: &TaskTracker, stop: &CancellationToken) {
    let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut open = Vec::<Weak<Connection>>::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let (stream, peer) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                sleep(REST_AFTER_ERROR).await;
                continue;
            }
        };
        open.retain(|connection| connection.strong_count() > 0);
        let Some(place) = stop.run_until_cancelled(find_place(&places, &open)).await else { return };
        let connection = Arc::new(Connection::new(peer, place));
        open.push(Arc::downgrade(&connection));
        tasks.spawn(connection.serve(stream, router.clone(), stop.clone()));
    }
}

async fn find_place(places: &Arc<Semaphore>, open: &[Weak<Connection>]) -> OwnedSemaphorePermit {
    loop {
        if places.available_permits() == 0 {
            ask_the_idlest_to_make_way(open);
        }
        if let Ok(Ok(place)) = timeout(ASK_AGAIN_AFTER, places.clone().acquire_owned()).await {
            return place;
        }
    }
}

fn ask_the_idlest_to_make_way(open: &[Weak<Connection>]) {
    let settled = open.iter().filter_map(Weak::upgrade).filter(|it| it.opened_at.elapsed() >= TIME_TO_SPEAK);
    let idle: Vec<_> = settled.filter_map(|it| Some((it.idle_for()?, it))).collect();
    if idle.len() <= IDLE_TOLERATED {
        return;
    }
    if let Some((_, connection)) = idle.iter().max_by_key(|(idle_for, _)| *idle_for) {
        connection.asked_to_make_way.notify_one();
    }
}

impl Connection {
    fn new(peer: SocketAddr, place: OwnedSemaphorePermit) -> Connection {
        let now = Instant::now();
        Connection { peer, opened_at: now, idle_since: Some(now).into(), asked_to_make_way: Notify::new(), place }
    }

    /// Keeps the connection's place for the length of `work`, which a stranger must not be able to draw out.
    pub async fn during<T>(&self, work: impl Future<Output = T>) -> T {
        *self.idle_since() = None;
        let outcome = work.await;
        *self.idle_since() = Some(Instant::now());
        outcome
    }

    pub fn is_crowded(&self) -> bool {
        self.place.semaphore().available_permits() < CROWDED_BELOW
    }

    async fn serve(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin,
        router: Router,
        stop: CancellationToken,
    ) {
        let router = TowerToHyperService::new(router);
        let service = service_fn(|mut request: Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(self.peer));
            request.extensions_mut().insert(self.clone());
            router.call(request)
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(TIME_FOR_HEADER).max_buf_size(MAX_HEADER_BYTES);
        let mut exchange = pin!(builder.serve_connection(TokioIo::new(stream), service));
        let mut is_stopping = false;
        loop {
            tokio::select! {
                // A request that has already arrived is read first, so that it is not taken for idleness.
                biased;
                _ = exchange.as_mut() => return,
                () = self.asked_to_make_way.notified() => {
                    if self.idle_for().is_some() {
                        return;
                    }
                }
                () = stop.cancelled(), if !is_stopping => {
                    is_stopping = true;
                    exchange.as_mut().graceful_shutdown();
                }
                () = sleep(TIME_FOR_HEADER) => {
                    if self.idle_for() >= Some(TIME_TO_READ_REPLY) {
                        return;
                    }
                }
            }
        }
    }

    fn idle_for(&self) -> Option<Duration> {
        self.idle_since().map(|since| since.elapsed())
    }

    fn idle_since(&self) -> MutexGuard<'_, Option<Instant>> {
        self.idle_since.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::AsyncWriteExt;

    use super::*;

    /// How long a connection lasts whose client sends this, and then neither writes nor reads.
    async fn seconds_kept(sent: &str) -> u64 {
        let router = Router::new().route("/", get(async || "ok")).route("/long", get(async || "x".repeat(1 << 20)));
        let place = Arc::new(Semaphore::new(1)).try_acquire_owned().unwrap();
        let connection = Arc::new(Connection::new(([127, 0, 0, 1], 1).into(), place));
        let (mut client, server) = tokio::io::duplex(1_024);
        client.write_all(sent.as_bytes()).await.unwrap();
        let began = Instant::now();
        connection.serve(server, router, CancellationToken::new()).await;
        began.elapsed().as_secs()
    }

    #[tokio::test(start_paused = true)]
    async fn a_connection_that_stalls_at_any_step_is_closed() {
        assert_eq!(seconds_kept("").await, 20);
        assert_eq!(seconds_kept("GET / HTTP/1.1\r\nhost: loc").await, 20);
        assert_eq!(seconds_kept("GET / HTTP/1.1\r\nhost: localhost\r\n\r\n").await, 20);
        assert!(seconds_kept("GET /long HTTP/1.1\r\nhost: localhost\r\n\r\n").await <= 120);
    }
}
