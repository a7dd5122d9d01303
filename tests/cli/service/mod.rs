//! `lastword serve` as a real process, over HTTP.

mod access;
mod agents;
mod crowding;
mod health;
mod journal;
mod lifecycle;
mod messengers;
mod nodes;
mod pages;
mod positions;
mod signals;
mod stage;
mod stored;
mod telegram;
mod trading;
mod warm_up;

use std::{
    fs::File,
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
    time::Duration,
};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use crate::Sandbox;

pub const PASSWORD: &str = "correct horse battery";

pub struct Server {
    pub child: Child,
    pub url: String,
    /// From the one-time link, if it printed one.
    pub set_up_token: Option<String>,
    client: Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox, options: &str) -> Server {
        let has_users = sandbox.run("user list --json").json()["users"] != json!([]);
        let log = File::options().create(true).append(true).open(sandbox.path("serve.log")).unwrap();
        let mut child = sandbox
            .command(&format!("serve --listen 127.0.0.1:0 {options}"))
            .stdout(Stdio::piped())
            .stderr(log)
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let last_word = |line: Option<String>| {
            line.unwrap_or_else(|| panic!("{}", sandbox.log())).rsplit([' ', '=']).next().unwrap().to_owned()
        };
        let (url, set_up_token) = (last_word(lines.next()), (!has_users).then(|| last_word(lines.nth(1))));
        Server::around(child, url, set_up_token)
    }

    pub fn around(child: Child, url: String, set_up_token: Option<String>) -> Server {
        Server {
            child,
            url,
            set_up_token,
            client: Client::builder().redirect(reqwest::redirect::Policy::none()).build().unwrap(),
        }
    }

    /// `route` is a method and a path.
    pub fn request(&self, route: &str) -> RequestBuilder {
        let (method, path) = route.split_once(' ').unwrap();
        self.client.request(method.parse::<Method>().unwrap(), format!("{}{path}", self.url))
    }

    pub async fn call(&self, token: &str, route: &str, body: Value) -> Reply {
        let request = if token.is_empty() { self.request(route) } else { self.request(route).bearer_auth(token) };
        Reply::to(if body.is_null() { request } else { request.json(&body) }).await
    }

    pub async fn ok(&self, token: &str, route: &str, body: Value) -> Value {
        let reply = self.call(token, route, body).await;
        assert_eq!(reply.status, 200, "{route}: {}", reply.text);
        reply.json()
    }

    pub async fn get(&self, token: &str, path: &str) -> Value {
        self.ok(token, &format!("GET {path}"), Value::Null).await
    }

    /// Follows the printed link, and gives the admin's session.
    pub async fn first_user(&self) -> String {
        let body = json!({"token": self.set_up_token, "name": "admin", "password": PASSWORD});
        text(&self.ok("", "POST /auth/set-up", body).await["token"])
    }

    pub async fn invite(&self, admin: &str, name: &str) -> String {
        let link = text(&self.ok(admin, "POST /v1/users", json!({"name": name})).await["set_up_link"]);
        text(
            &self.ok("", "POST /auth/set-up", json!({"token": link.rsplit('=').next(), "password": PASSWORD})).await["token"],
        )
    }

    pub async fn tool(&self, token: &str, name: &str, arguments: Value) -> Result<Value, String> {
        self.tool_at("", token, name, arguments).await
    }

    /// The tool's JSON, or else its error or the HTTP status.
    pub async fn tool_at(&self, query: &str, token: &str, name: &str, arguments: Value) -> Result<Value, String> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}});
        let reply = Reply::to(
            self.request(&format!("POST /mcp{query}"))
                .bearer_auth(token)
                .header("accept", "application/json, text/event-stream")
                .json(&call),
        )
        .await;
        let result =
            if reply.status == 200 { reply.json()["result"].take() } else { return Err(reply.status.to_string()) };
        if result["isError"] == true {
            Err(text(&result["content"][0]["text"]))
        } else {
            Ok(result["structuredContent"].clone())
        }
    }

    pub async fn page(&self, session: &str, path: &str) -> Reply {
        Reply::to(self.request(&format!("GET {path}")).header("cookie", format!("lastword={session}"))).await
    }

    /// As a browser would send it, with the key from one of the session's own pages.
    pub async fn post_form(&self, session: &str, path: &str, fields: &str) -> Reply {
        let page = self.page(session, "/accounts").await.text;
        let key = page.split_once("name=\"key\" value=\"").map_or("", |(_, rest)| &rest[..64]);
        let request = self.request(&format!("POST {path}")).header("cookie", format!("lastword={session}"));
        Reply::to(request.body(format!("key={key}&{fields}"))).await
    }

    pub async fn stop(mut self) {
        signal(self.child.id(), "TERM");
        assert!(eventually("the service stops", async || self.child.try_wait().unwrap()).await.success());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop((self.child.kill(), self.child.wait()));
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Reply {
        let response = request.send().await.unwrap();
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }
}

impl Sandbox {
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.path("serve.log")).unwrap_or_default()
    }

    pub fn run_with_input(&self, line: &str, input: &str) -> crate::Ran {
        self.write("input", format!("{input}\n"));
        crate::Ran::of(self.command(line).stdin(File::open(self.path("input")).unwrap()))
    }
}

pub fn signal(process: u32, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).status().unwrap().success());
}

pub fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text")).to_owned()
}

/// The limit is only there so that a broken build ends: no test is about how long something takes.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    for _ in 0..900 {
        if let Some(found) = check().await {
            return found;
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    panic!("it never happened that {what}")
}

pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually(what, async || check().await.then_some(())).await;
}

/// For a scenario on a thread of its own, since running a command blocks.
pub fn block_on<T>(scenario: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(scenario)
}
