//! Every operation, defined once. REST, its OpenAPI file, the MCP tools and the web app's types all
//! come from this table, and the CLI is a client of it.

mod call;
mod chats;
mod input;
mod projects;
mod settings;
mod tasks;
pub mod wire;
mod yard;

use std::sync::LazyLock;

use axum::http::Method;
use futures_util::future::BoxFuture;
use rmcp::model::{JsonObject, MetaObject, Tool};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use yardarm_actors::{Cause, Rejection};
use yardarm_events::ChatId;

pub use self::call::{Call, Caller, InTurn};
use crate::mcp::ToolOutcome;

pub static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let subjects = [projects::operations, chats::operations, tasks::operations, settings::operations, yard::operations];
    subjects.iter().flat_map(|operations| operations()).collect()
});

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Owner,
    Coordinator,
    Captain,
    Task,
}

impl Role {
    pub fn of(chat: ChatId) -> Self {
        match chat {
            ChatId::Coordinator => Self::Coordinator,
            ChatId::Captain(_) => Self::Captain,
            ChatId::Task(_) => Self::Task,
        }
    }
}

const OWNER: &[Role] = &[Role::Owner];
const OWNER_AND_COORDINATOR: &[Role] = &[Role::Owner, Role::Coordinator];
const OWNER_AND_MANAGERS: &[Role] = &[Role::Owner, Role::Coordinator, Role::Captain];

type Outcome<T> = Result<T, Failure>;

/// Lets handlers use `?` on whatever can go wrong below them.
pub struct Failure(pub Rejection);

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self(rejection)
    }
}

impl From<yardarm_events::log::Closed> for Failure {
    fn from(closed: yardarm_events::log::Closed) -> Self {
        Self(closed.into())
    }
}

impl From<sqlx::Error> for Failure {
    fn from(error: sqlx::Error) -> Self {
        let fix = "Check the disk. Deleting views.db while the server is stopped has it rebuilt.";
        Self(Cause::Internal.because(format!("The views could not be read: {error}."), fix))
    }
}

type Handler = dyn Fn(Call, Value) -> BoxFuture<'static, Outcome<String>> + Send + Sync;

pub struct Operation {
    pub name: &'static str,
    pub description: &'static str,
    /// Nobody else may call it.
    pub roles: &'static [Role],
    /// Below `/api`. Path parameters are fields of the input.
    pub route: Option<(Method, &'static str)>,
    pub input: fn(&mut SchemaGenerator) -> Schema,
    pub output: fn(&mut SchemaGenerator) -> Schema,
    handler: Box<Handler>,
}

impl Operation {
    fn new<In, Out, Run>(name: &'static str, roles: &'static [Role], handler: fn(Call, In) -> Run) -> Self
    where
        In: DeserializeOwned + JsonSchema + 'static,
        Out: Serialize + JsonSchema,
        Run: Future<Output = Outcome<Out>> + Send + 'static,
    {
        let handler = move |call, input| -> BoxFuture<'static, Outcome<String>> {
            let run = input::parse(input).map(|input| handler(call, input));
            Box::pin(async { Ok(serde_json::to_string(&run?.await?).expect("outputs have only string keys")) })
        };
        let (input, output) = (In::json_schema, SchemaGenerator::subschema_for::<Out>);
        Self { name, description: "", roles, route: None, input, output, handler: Box::new(handler) }
    }

    fn at(self, method: Method, path: &'static str) -> Self {
        Self { route: Some((method, path)), ..self }
    }

    /// For a model as much as for a person.
    fn about(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    /// The output as JSON.
    pub async fn invoke(&self, call: Call, input: Value) -> Result<String, Rejection> {
        if !self.roles.contains(&call.role()) {
            return Err(
                Cause::Forbidden.because(format!("{} is not yours to call.", self.name), "Use the tools offered.")
            );
        }
        // Reads see every command that has been answered.
        call.yard.views.reach(call.yard.log.head().position).await?;
        (self.handler)(call, input).await.map_err(|failure| failure.0)
    }

    /// The input's schema, whole in itself.
    pub fn input_schema(&self) -> JsonObject {
        let mut generator = SchemaSettings::draft2020_12().with(|it| it.inline_subschemas = true).into_generator();
        let mut schema = std::mem::take((self.input)(&mut generator).ensure_object());
        schema.entry("properties").or_insert(json!({}));
        schema
    }
}

pub fn tools_of(role: Role) -> Vec<Tool> {
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        // Without this, Claude Code must search for a tool before it can call it.
        let always_load = MetaObject(JsonObject::from_iter([("anthropic/alwaysLoad".into(), true.into())]));
        let tool =
            |it: &Operation| Tool::new(it.name, it.description, it.input_schema()).with_meta(always_load.clone());
        OPERATIONS.iter().map(tool).collect()
    });
    OPERATIONS.iter().zip(&*TOOLS).filter(|(it, _)| it.roles.contains(&role)).map(|(_, tool)| tool.clone()).collect()
}

pub async fn call_tool(call: Call, name: &str, arguments: JsonObject) -> ToolOutcome {
    let outcome = match OPERATIONS.iter().find(|operation| operation.name == name) {
        Some(operation) => operation.invoke(call, arguments.into()).await,
        None => Err(Cause::NotFound.because(format!("There is no tool {name}."), "Use the tools offered.")),
    };
    outcome.map_err(|error| json!(wire::ErrorBody { error }).to_string())
}
