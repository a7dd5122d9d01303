//! The protocol's side: listing the tools, running a call, and wrapping its outcome.

use std::sync::Arc;

use lastword_engine::{
    options::OptionsDesk,
    records::{Account, Connection},
    service::Service,
};
use lastword_gate::{proposal::Refusal, wrapper::clipped};
use lastword_views::input::Arguments;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Value, json};
use tokio_util::task::TaskTracker;

use crate::{
    calls::call,
    tools::{INSTRUCTIONS, Tool},
};

const TOOL_LIST_TTL_MS: u64 = 3_600_000;

/// One account's options desk, as a client trades it.
#[derive(Clone)]
pub struct Desk {
    pub options: Arc<OptionsDesk>,
    /// Every reply then says so.
    is_simulated: bool,
}

#[derive(Clone)]
pub(crate) struct Server {
    /// Finds the caller's desk. That waits until a tool is called, so that listing the tools needs no broker.
    pub find_desk: Arc<dyn Fn() -> Result<Desk, Refusal> + Send + Sync>,
    /// Calls run here, apart from their requests, so that one finishes even if its caller hangs up.
    pub calls: TaskTracker,
}

/// Serves one client on standard input and output, until it has left and its last call has finished.
pub async fn serve_stdio(desk: Desk) {
    let calls = TaskTracker::new();
    let server = Server { find_desk: Arc::new(move || Ok(desk.clone())), calls: calls.clone() };
    // However a client leaves, even before its first request, that is no fault of ours.
    match server.serve(rmcp::transport::stdio()).await {
        Ok(session) => {
            let _how_it_ended = session.waiting().await;
        }
        Err(error) => tracing::warn!("no session began: {error}"),
    }
    calls.close();
    calls.wait().await;
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lastword", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = ListToolsResult::with_all_items(Tool::ALL.map(Tool::definition).into());
        Ok(tools.with_ttl_ms(TOOL_LIST_TTL_MS).with_cache_scope(CacheScope::Public))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = Tool::ALL.into_iter().find(|tool| tool.name() == request.name) else {
            let cause = format!("there is no tool named `{}`", clipped(&request.name, 64));
            return Err(ErrorData::invalid_params(cause, None));
        };
        let desk = match (self.find_desk)() {
            Ok(desk) => desk,
            Err(refusal) => return Ok(failure(refusal.to_string()).into()),
        };
        let options = desk.options.clone();
        let arguments = Arguments::of(&tool.spec(), request.arguments.unwrap_or_default());
        let running = self.calls.spawn(async move { call(&options, tool, arguments?).await });
        let outcome = running.await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(desk.result(outcome).into())
    }
}

impl Desk {
    pub fn of(service: &Service, account: &Account) -> Result<Desk, Refusal> {
        Ok(Desk {
            options: service.options_desk(account)?,
            is_simulated: account.settings.connection == Connection::Paper,
        })
    }

    fn result(&self, outcome: Result<Value, Refusal>) -> CallToolResult {
        match outcome {
            Err(refusal) if self.is_simulated => failure(format!("{refusal} (This account's quotes are simulated.)")),
            Err(refusal) => failure(refusal.to_string()),
            // The one list reply: its text is the bare array, and structured content has to be an object.
            Ok(Value::Array(proposals)) => {
                let proposals: Value = proposals.into_iter().map(|proposal| self.labelled(proposal)).collect();
                let mut result = CallToolResult::success(vec![ContentBlock::text(proposals.to_string())]);
                result.structured_content = Some(self.labelled(json!({"proposals": proposals})));
                result
            }
            Ok(object) => CallToolResult::structured(self.labelled(object)),
        }
    }

    fn labelled(&self, mut object: Value) -> Value {
        if self.is_simulated {
            object["simulated"] = true.into();
        }
        object
    }
}

/// A failed call. It has no structured content, because clients check that against the schema or drop it.
fn failure(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
