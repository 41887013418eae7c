//! Every operation, defined once. REST, its OpenAPI file, the MCP tools and the web app's types all
//! come from this table, and the CLI is a client of it.

mod call;
mod chats;
mod history;
mod input;
mod projects;
mod settings;
mod tasks;
mod tokens;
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
use yardarm_events::log::LogError;

pub use self::call::{Call, Caller, InTurn};
pub use self::input::json_object;
use crate::mcp::ToolOutcome;

pub static OPERATIONS: LazyLock<Vec<Operation>> = LazyLock::new(|| {
    let subjects = [
        projects::operations,
        chats::operations,
        tasks::operations,
        settings::operations,
        yard::operations,
        tokens::operations,
        history::operations,
    ];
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

/// Which API tokens may call an operation. One that only reads can call only operations that only read.
#[derive(Clone, Copy, PartialEq)]
enum Tokens {
    None,
    /// Not one that is confined to a project.
    YardWide,
    Any,
}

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
        Self(Cause::Unavailable.because(format!("The views could not be read: {error}."), fix))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let cause = match error.downcast_ref::<LogError>() {
            Some(error) if error.may_pass() => Cause::Unavailable,
            Some(_) => Cause::WrongState,
            None => Cause::Internal,
        };
        let error =
            error.downcast::<yardarm_events::log::Closed>().map(Rejection::from).or_else(anyhow::Error::downcast);
        Self(error.unwrap_or_else(|error| cause.because(format!("{error:#}"), "")))
    }
}

type Handler = dyn Fn(Call, Value) -> BoxFuture<'static, Outcome<String>> + Send + Sync;

pub struct Operation {
    pub name: &'static str,
    pub description: &'static str,
    /// Nobody else may call it.
    roles: &'static [Role],
    tokens: Tokens,
    only_reads: bool,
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
        Self {
            name,
            description: "",
            roles,
            tokens: Tokens::None,
            only_reads: false,
            route: None,
            input,
            output,
            handler: Box::new(handler),
        }
    }

    fn at(self, method: Method, path: &'static str) -> Self {
        Self { only_reads: method == Method::GET, route: Some((method, path)), ..self }
    }

    /// For one that is a POST only to carry a list.
    fn only_reading(self) -> Self {
        Self { only_reads: true, ..self }
    }

    fn for_tokens(self, tokens: Tokens) -> Self {
        Self { tokens, ..self }
    }

    fn allows(&self, caller: &Caller) -> bool {
        match caller {
            Caller::Owner => self.roles.contains(&Role::Owner),
            Caller::Agent(turn) => self.roles.contains(&Role::of(turn.chat)),
            Caller::Token { may_write, project, .. } => {
                let reaches = self.tokens == Tokens::Any || (self.tokens == Tokens::YardWide && project.is_none());
                reaches && (*may_write || self.only_reads)
            }
        }
    }

    /// For a model as much as for a person.
    fn about(self, description: &'static str) -> Self {
        Self { description, ..self }
    }

    /// The output as JSON.
    pub async fn invoke(&self, call: Call, input: Value) -> Result<String, Rejection> {
        if !self.allows(&call.caller) {
            return Err(Cause::Forbidden.because(
                format!("{} is not yours to call.", self.name),
                "Use what you are offered, or a token with a wider scope.",
            ));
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
    tools(|operation| operation.roles.contains(&role))
}

pub fn tools_for(caller: &Caller) -> Vec<Tool> {
    tools(|operation| operation.allows(caller))
}

fn tools(is_offered: impl Fn(&Operation) -> bool) -> Vec<Tool> {
    static TOOLS: LazyLock<Vec<Tool>> = LazyLock::new(|| {
        // Without this, Claude Code must search for a tool before it can call it.
        let always_load = MetaObject(JsonObject::from_iter([("anthropic/alwaysLoad".into(), true.into())]));
        let tool =
            |it: &Operation| Tool::new(it.name, it.description, it.input_schema()).with_meta(always_load.clone());
        OPERATIONS.iter().map(tool).collect()
    });
    OPERATIONS.iter().zip(&*TOOLS).filter(|(it, _)| is_offered(it)).map(|(_, tool)| tool.clone()).collect()
}

pub fn named(name: &str) -> Result<&'static Operation, Rejection> {
    let missing = || {
        Cause::NotFound
            .because(format!("There is no operation {}.", input::quoted(name)), "See those that you are offered.")
    };
    OPERATIONS.iter().find(|operation| operation.name == name).ok_or_else(missing)
}

pub async fn call_tool(call: Call, name: &str, arguments: JsonObject) -> ToolOutcome {
    let outcome = async { named(name)?.invoke(call, arguments.into()).await }.await;
    outcome.map_err(|error| json!(wire::ErrorBody { error }).to_string())
}
