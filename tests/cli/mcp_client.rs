//! Just enough of an MCP client to drive the real server over its standard streams.

use std::{
    io::{BufRead, BufReader, Lines, Write},
    process::{Child, ChildStdout, Stdio},
};

use serde_json::{Value, json};

use crate::Sandbox;

pub struct Client {
    pub child: Child,
    replies: Lines<BufReader<ChildStdout>>,
    last_id: u64,
}

impl Client {
    /// Speaks the stateless protocol, which needs no handshake.
    pub fn start(sandbox: &Sandbox, options: &str) -> Client {
        let mut child = sandbox
            .command(&format!("mcp {options}"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Client { replies: BufReader::new(child.stdout.take().unwrap()).lines(), child, last_id: 0 }
    }

    pub fn send(&mut self, method: &str, mut params: Value) {
        self.last_id += 1;
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        writeln!(self.child.stdin.as_ref().unwrap(), "{request}").unwrap();
    }

    pub fn send_call(&mut self, tool: &str, arguments: Value) {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}));
    }

    pub fn receive(&mut self) -> Value {
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    /// The reply's JSON, or a tool error's text.
    pub fn outcome(&mut self) -> Result<Value, String> {
        let result = self.receive()["result"].take();
        let text = result["content"][0]["text"].as_str().unwrap();
        assert_eq!(result["isError"] == true, result.get("structuredContent").is_none());
        if result["isError"] == true { Err(text.to_owned()) } else { Ok(serde_json::from_str(text).unwrap()) }
    }

    pub fn try_call(&mut self, tool: &str, arguments: Value) -> Result<Value, String> {
        self.send_call(tool, arguments);
        self.outcome()
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        self.try_call(tool, arguments).unwrap()
    }

    pub fn best(&mut self) -> Value {
        self.call("find_iron_condors", json!({"ticker": "SIM"}))["candidates"][0].take()
    }

    /// The arguments that would confirm a new entry.
    pub fn propose_entry(&mut self) -> Value {
        let candidate = self.best();
        self.propose(json!({"action": "propose_entry", "ticker": "SIM", "candidate": candidate, "qty": 1}))
    }

    pub fn propose(&mut self, arguments: Value) -> Value {
        json!({"action": "confirm", "proposal_id": self.call("trade", arguments)["id"]})
    }

    pub fn list(&mut self, tool: &str, key: &str) -> Vec<Value> {
        serde_json::from_value(self.call(tool, json!({}))[key].take()).unwrap()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}
