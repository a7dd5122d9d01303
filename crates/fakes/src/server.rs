//! A host, served over HTTP on loopback.

use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::{Response, body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::sync::oneshot;

use crate::{Lost, Request, host::Host};

/// Serves from its own thread until dropped.
pub(crate) struct Server {
    pub url: String,
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(host: Arc<Host>) -> Server {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
            runtime.spawn(serve(listener, host));
            let _ = runtime.block_on(stopped);
        });
        Server { url, _stop: stop }
    }
}

async fn serve(listener: std::net::TcpListener, host: Arc<Host>) {
    let listener = tokio::net::TcpListener::from_std(listener).unwrap();
    while let Ok((stream, _)) = listener.accept().await {
        let host = host.clone();
        let service = service_fn(move |request| respond(host.clone(), request));
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn respond(host: Arc<Host>, request: hyper::Request<Incoming>) -> Result<Response<String>, &'static str> {
    let (head, body) = request.into_parts();
    let request = Request {
        method: head.method.to_string(),
        path: head.uri.path().to_owned(),
        query: head.uri.query().unwrap_or_default().to_owned(),
        body: String::from_utf8(body.collect().await.map_err(|_| "cut short")?.to_bytes().to_vec()).unwrap(),
        headers: head.headers.iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect(),
    };
    let reply = match host.answer(&request) {
        Ok(reply) => reply,
        Err(Lost::Closed) => return Err("dropped"),
        Err(Lost::Silence) => std::future::pending().await,
    };
    let mut response = Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    Ok(response.body(reply.body).unwrap())
}
