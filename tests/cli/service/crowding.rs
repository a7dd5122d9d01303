//! The owner gets through, however many other connections, requests and sign-ins there are.

use std::{io::Write, time::Duration};

use futures::future::join_all;
use serde_json::{Value, json};
use tokio::{io::AsyncReadExt, net::TcpStream, time::timeout};

use super::{PASSWORD, Reply, Server, until};
use crate::Sandbox;

const MAX_CONNECTIONS: usize = 512;
/// Well under the time after which an idle connection is closed anyway.
const SOON: Duration = Duration::from_secs(15);

async fn with_paper_account() -> (Sandbox, Server, String) {
    let sandbox = Sandbox::new();
    sandbox.run("account add paper --venue paper").ok();
    let server = Server::start(&sandbox, "");
    let admin = server.first_user().await;
    (sandbox, server, admin)
}

/// Opens connections that each send `sent`, and then nothing more.
fn stalled(server: &Server, count: usize, sent: &str) -> Vec<TcpStream> {
    let mut streams = Vec::new();
    for _ in 0..count {
        // Blocking calls, so that no other client of this test comes between connecting and sending.
        let mut stream = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        stream.set_nonblocking(true).unwrap();
        streams.push(TcpStream::from_std(stream).unwrap());
    }
    streams
}

/// Connections that the server has neither answered nor closed.
fn still_waiting(streams: &[TcpStream]) -> usize {
    let is_waiting = |stream: &&TcpStream| {
        stream.try_read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    streams.iter().filter(is_waiting).count()
}

/// On a connection of its own, as someone who has just arrived would send it.
async fn newcomer(server: &Server, token: &str, route: &str) -> u16 {
    let head =
        format!("{route} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\nconnection: close\r\n\r\n");
    let mut reply = String::new();
    stalled(server, 1, &head)[0].read_to_string(&mut reply).await.unwrap();
    reply.split(' ').nth(1).unwrap().parse().unwrap()
}

#[tokio::test]
async fn idle_and_half_sent_connections_are_bounded_and_make_way_for_the_owner() {
    let (_sandbox, server, admin) = with_paper_account().await;
    let half_a_body = "POST /auth/sign-in HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99\r\n\r\n{";
    let mut streams = Vec::new();
    for sent in ["", "GET /healthz HTTP/1.1\r\nhost: loc", half_a_body] {
        streams.extend(stalled(&server, 200, sent));
    }
    assert_eq!(newcomer(&server, &admin, "PUT /v1/halts").await, 200);
    let bounded = until("the oldest are closed", async || still_waiting(&streams) <= MAX_CONNECTIONS);
    timeout(SOON, bounded).await.expect("more than 512 connections were kept");
}

#[tokio::test]
async fn one_credential_cannot_use_up_the_room_of_another_or_of_a_halt() {
    let (sandbox, server, admin) = with_paper_account().await;
    let agent = sandbox.run("token add --account paper").ok().trim().to_owned();
    let mut streams = Vec::new();
    for (token, refused_route, served_route) in
        [(&agent, "GET /v1/me", "GET /v1/status"), (&admin, "GET /v1/me", "POST /v1/accounts/paper/flatten")]
    {
        let slow = format!(
            "POST /v1/plan/check HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\ncontent-length: 9\r\n\r\n"
        );
        streams.push(stalled(&server, 300, &slow));
        until("its own share is used up", async || newcomer(&server, token, refused_route).await == 429).await;
        assert_eq!(newcomer(&server, &admin, served_route).await, 200);
    }
    assert_eq!(newcomer(&server, &admin, "PUT /v1/halts").await, 200);
    assert_eq!(newcomer(&server, "", "GET /healthz").await, 200);
}

#[tokio::test]
async fn every_flatten_gets_through_a_crowd_of_one_agents_clients() {
    let (sandbox, server, admin) = with_paper_account().await;
    let agent = sandbox.run("token add --account paper").ok().trim().to_owned();
    let crowd = join_all((0..700).map(async |_| {
        for _ in 0..2 {
            let status = newcomer(&server, &agent, "GET /v1/status").await;
            assert!([200, 429].contains(&status), "{status}");
        }
    }));
    let owner = async {
        for _ in 0..20 {
            assert_eq!(newcomer(&server, &admin, "POST /v1/accounts/paper/flatten").await, 200);
            assert_eq!(newcomer(&server, "", "GET /healthz").await, 200);
        }
    };
    tokio::join!(crowd, owner);
}

#[tokio::test]
async fn a_guesser_behind_the_same_proxy_keeps_nobody_else_from_signing_in() {
    let (_sandbox, server, _) = with_paper_account().await;
    let sign_in = async |password: &str, forwarded_for: &str| {
        let request = server.request("POST /auth/sign-in").header("x-forwarded-for", forwarded_for);
        Reply::to(request.json(&json!({"name": "admin", "password": password}))).await.status
    };
    let mut statuses = Vec::new();
    for guess in 0..70 {
        // Only the last address is the proxy's word. The guesser makes up the rest.
        statuses.push(sign_in("not the password", &format!("198.51.100.{guess}, 203.0.113.7")).await);
    }
    assert!(statuses.iter().filter(|status| **status == 401).count() < 30, "{statuses:?}");
    assert_eq!(sign_in(PASSWORD, "203.0.113.8").await, 200);
}

#[tokio::test]
async fn a_browser_that_has_signed_in_before_can_again_even_if_the_proxy_hides_addresses() {
    let (_sandbox, server, _) = with_paper_account().await;
    let submit = async |password: &str, cookie: &str| {
        let request = server.request("POST /sign-in").header("cookie", cookie);
        Reply::to(request.body(format!("name=admin&password={password}"))).await
    };
    let first = submit(PASSWORD, "").await;
    let cookies = first.headers.get_all("set-cookie").iter().map(|cookie| cookie.to_str().unwrap());
    let known = cookies.filter_map(|cookie| cookie.split(';').next()).next_back().unwrap();

    until("the guesser is refused", async || submit("wrong", "lastword_browser=forged").await.status == 429).await;
    for _ in 0..40 {
        submit("wrong", "lastword_browser=forged").await;
    }
    assert_eq!(submit("wrong", known).await.status, 401);
    assert_eq!(submit(PASSWORD, known).await.status, 303);
    assert_eq!(server.call(known.split_once('=').unwrap().1, "GET /v1/me", Value::Null).await.status, 401);
}
