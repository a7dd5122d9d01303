//! The protocol's side: listing the tools, running a call, and wrapping its outcome.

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
    desk::{Desk, Desks},
    perpetuals,
    tools::{Tool, instructions},
};

const TOOL_LIST_TTL_MS: u64 = 3_600_000;

#[derive(Clone)]
pub(crate) struct Server {
    /// What the tools are listed by.
    pub desks: Desks,
    /// Or else what every call is refused with. The tools can still be listed.
    pub desk: Result<Desk, Refusal>,
    /// Calls run here, apart from their requests, so that one finishes even if its caller hangs up.
    pub calls: TaskTracker,
}

/// Serves one client on standard input and output, until it has left and its last call has finished.
pub async fn serve_stdio(desk: Desk) {
    let calls = TaskTracker::new();
    let server = Server { desks: desk.desks(), desk: Ok(desk), calls: calls.clone() };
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
            .with_instructions(instructions(self.desks))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let listed = Tool::listed_for(self.desks).into_iter().map(|tool| tool.definition(self.desks));
        let tools = ListToolsResult::with_all_items(listed.collect());
        // The list differs from one account to the next.
        Ok(tools.with_ttl_ms(TOOL_LIST_TTL_MS).with_cache_scope(CacheScope::Private))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(tool) = Tool::listed_for(Desks::Both).into_iter().find(|tool| tool.name() == request.name) else {
            let cause = format!("there is no tool named `{}`", clipped(&request.name, 64));
            return Err(ErrorData::invalid_params(cause, None));
        };
        let desk = match self.desk.clone() {
            Ok(desk) => desk,
            Err(refusal) => return Ok(failure(refusal.to_string()).into()),
        };
        let is_simulated = desk.has_simulated_options() && !tool.is_of_perpetuals();
        let arguments = Arguments::of(&tool.spec(self.desks), request.arguments.unwrap_or_default());
        let running = self.calls.spawn(async move { call(&desk, tool, arguments?).await });
        let outcome = running.await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        Ok(result(outcome, is_simulated).into())
    }
}

/// With `is_simulated`, it says so of everything but what is plainly the perpetuals desk's, whose prices are real.
fn result(outcome: Result<Value, Refusal>, is_simulated: bool) -> CallToolResult {
    let labelled = |mut object: Value| {
        if is_simulated && object["desk"] != perpetuals::replies::DESK {
            object["simulated"] = true.into();
        }
        object
    };
    match outcome {
        Err(refusal) if is_simulated => failure(format!("{refusal} (This account's option quotes are simulated.)")),
        Err(refusal) => failure(refusal.to_string()),
        // The one list reply: its text is the bare array, and structured content has to be an object.
        Ok(Value::Array(proposals)) => {
            let proposals: Value = proposals.into_iter().map(labelled).collect();
            let mut result = CallToolResult::success(vec![ContentBlock::text(proposals.to_string())]);
            result.structured_content = Some(labelled(json!({"proposals": proposals})));
            result
        }
        Ok(object) => CallToolResult::structured(labelled(object)),
    }
}

/// A failed call. It has no structured content, because clients check that against the schema or drop it.
fn failure(text: String) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(text)])
}
