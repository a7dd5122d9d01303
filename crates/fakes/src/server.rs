//! The HTTP side, and the faults that can be put in a request's way.

use std::sync::{Arc, Mutex, MutexGuard};

use http_body_util::BodyExt;
use hyper::{Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::{Exchange, Request, alpaca, bybit, okx};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Venue {
    Bybit,
    Okx,
    Alpaca,
}

#[derive(Debug, Clone)]
pub enum Fault {
    /// The connection closes, and the venue never sees the request.
    DropRequest,
    /// This status and body come back, and the venue never sees the request.
    Intercept(u16, String),
    /// The venue acts, and then the connection closes.
    DropReply,
    /// The venue acts, and this status and body come back instead.
    Reply(u16, String),
    /// The venue acts, and every member of its reply with this name gets this value.
    Set(&'static str, Value),
}

type Faults = Box<dyn FnMut(&Request) -> Option<Fault> + Send>;

struct State {
    venue: Venue,
    exchange: Mutex<Exchange>,
    requests: Mutex<Vec<Request>>,
    faults: Mutex<Faults>,
}

/// Serves from its own thread until dropped.
pub struct Fake {
    pub url: String,
    state: Arc<State>,
    _stop: oneshot::Sender<()>,
}

impl Fake {
    pub fn start(venue: Venue) -> Fake {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let faults: Mutex<Faults> = Mutex::new(Box::new(|_| None));
        let state =
            Arc::new(State { venue, exchange: Exchange::new(venue).into(), requests: Mutex::default(), faults });
        let ((stop, stopped), served) = (oneshot::channel(), state.clone());
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
            runtime.spawn(serve(listener, served));
            drop(runtime.block_on(stopped));
        });
        Fake { url, state, _stop: stop }
    }

    pub fn exchange(&self) -> MutexGuard<'_, Exchange> {
        self.state.exchange.lock().unwrap()
    }

    /// Everything that was sent, whether or not a fault then took it.
    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn inject(&self, faults: impl FnMut(&Request) -> Option<Fault> + Send + 'static) {
        *self.state.faults.lock().unwrap() = Box::new(faults);
    }

    pub fn inject_at(&self, path_part: &'static str, fault: Fault) {
        self.inject(move |request| request.path.contains(path_part).then(|| fault.clone()));
    }

    pub fn recover(&self) {
        self.inject(|_| None);
    }
}

async fn serve(listener: std::net::TcpListener, state: Arc<State>) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        let state = state.clone();
        let service = service_fn(move |request| respond(state.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn respond(state: Arc<State>, request: hyper::Request<Incoming>) -> Result<Response<String>, &'static str> {
    let (head, body) = request.into_parts();
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        body: String::from_utf8(body.collect().await.map_err(|_| "cut short")?.to_bytes().to_vec()).unwrap(),
        headers: head.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect(),
    };
    state.requests.lock().unwrap().push(request.clone());
    let fault = state.faults.lock().unwrap()(&request);
    match fault {
        Some(Fault::DropRequest) => return Err("dropped"),
        Some(Fault::Intercept(status, body)) => return Ok(Response::builder().status(status).body(body).unwrap()),
        _ => {}
    }
    let answer = match state.venue {
        Venue::Bybit => bybit::answer,
        Venue::Okx => okx::answer,
        Venue::Alpaca => alpaca::answer,
    };
    let (status, mut reply) = answer(&mut state.exchange.lock().unwrap(), &request);
    if let Some(Fault::Set(name, value)) = &fault {
        set(&mut reply, name, value);
    }
    let (status, body) = match fault {
        Some(Fault::DropReply) => return Err("dropped"),
        Some(Fault::Reply(status, body)) => (status, body),
        _ => (status, reply.to_string()),
    };
    Ok(Response::builder().status(status).body(body).unwrap())
}

fn set(reply: &mut Value, name: &str, value: &Value) {
    match reply {
        Value::Array(items) => items.iter_mut().for_each(|item| set(item, name, value)),
        Value::Object(members) => {
            for (key, member) in members {
                if key == name { *member = value.clone() } else { set(member, name, value) }
            }
        }
        _ => {}
    }
}
