//! Serves a list of tools over MCP, for a runner's agent and for `/mcp` alike.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

/// The server's name, which agents see in their tools' names.
pub const SERVER_NAME: &str = "yard";

/// A tool's output or its error, each as JSON.
pub type ToolOutcome = Result<String, String>;

type Handler = dyn Fn(String, JsonObject) -> BoxFuture<'static, ToolOutcome> + Send + Sync;

#[derive(Clone)]
pub struct ToolServer {
    pub tools: Arc<[Tool]>,
    pub call: Arc<Handler>,
}

impl ServerHandler for ToolServer {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(SERVER_NAME, env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.to_vec()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = match (self.call)(request.name.into(), request.arguments.unwrap_or_default()).await {
            Ok(output) => CallToolResult::success(vec![ContentBlock::text(output)]),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error)]),
        };
        Ok(result.into())
    }
}
