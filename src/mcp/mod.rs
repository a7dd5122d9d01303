//! The options desk as an MCP server.

mod arguments;
mod calls;
mod http;
pub mod replies;
mod tools;
mod trade;

use std::sync::Arc;

use lastword_engine::{options::OptionsDesk, service::Service};
use lastword_gate::{proposal::Refusal, wrapper::clipped};
use lastword_store::{Account, Connection};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
};
use serde_json::{Map, Value, json};
use tokio_util::task::TaskTracker;

use self::{arguments::Arguments, tools::Tool};
pub use self::{http::over_http, replies::no_match};

const TOOL_LIST_TTL_MS: u64 = 3_600_000;

#[derive(Clone)]
pub struct Desk {
    pub options: Arc<OptionsDesk>,
    is_simulated: bool,
}

#[derive(Clone)]
pub struct Server {
    /// Over HTTP there is none: each request brings its caller's.
    pub desk: Option<Desk>,
    /// Calls run here, apart from their requests, so that one finishes even if its caller hangs up.
    pub calls: TaskTracker,
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("lastword", env!("CARGO_PKG_VERSION")))
            .with_instructions(tools::INSTRUCTIONS)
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
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown =
            || ErrorData::invalid_params(format!("there is no tool named `{}`", clipped(&request.name, 64)), None);
        let tool = Tool::ALL.into_iter().find(|tool| tool.name() == request.name).ok_or_else(unknown)?;
        let desk = match self.desk.clone().map_or_else(|| http::desk_of(&context), Ok) {
            Ok(desk) => desk,
            Err(refusal) => return Ok(CallToolResult::error(vec![ContentBlock::text(refusal.to_string())]).into()),
        };
        let options = desk.options.clone();
        let arguments = Arguments::of(&tool.spec(), request.arguments.unwrap_or_default());
        let outcome = self.calls.spawn(async move { calls::call(&options, tool, arguments?).await }).await;
        Ok(desk.result(outcome.map_err(|error| ErrorData::internal_error(error.to_string(), None))?).into())
    }
}

impl Desk {
    pub fn of(service: &Service, account: &Account) -> Result<Desk, Refusal> {
        Ok(Desk {
            options: service.options_desk(account)?,
            is_simulated: account.settings.connection == Connection::Paper,
        })
    }

    /// The `trade` tool, for the JSON API.
    pub async fn trade(&self, arguments: Map<String, Value>) -> Result<Value, Refusal> {
        trade::call(&self.options, Arguments::of(&Tool::Trade.spec(), arguments)?).await
    }

    /// A failure has no structured content, because clients check that against the schema or drop it.
    fn result(&self, outcome: Result<Value, Refusal>) -> CallToolResult {
        let label = |mut object: Value| {
            if self.is_simulated {
                object["simulated"] = true.into();
            }
            object
        };
        match outcome {
            Err(refusal) => {
                let note = if self.is_simulated { " (This account's quotes are simulated.)" } else { "" };
                CallToolResult::error(vec![ContentBlock::text(format!("{refusal}{note}"))])
            }
            // The one list reply: its text is the bare array, and structured content has to be an object.
            Ok(Value::Array(proposals)) => {
                let proposals: Value = proposals.into_iter().map(label).collect();
                let mut result = CallToolResult::success(vec![ContentBlock::text(proposals.to_string())]);
                result.structured_content = Some(label(json!({"proposals": proposals})));
                result
            }
            Ok(object) => CallToolResult::structured(label(object)),
        }
    }
}
