use axum::http::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yardarm_actors::{Cause, Command, access};
use yardarm_events::limits::NAME_CHARS;
use yardarm_events::{ApiToken, ProjectId, TokenId};

use super::yard::Nothing;
use super::{Call, OWNER, Operation, Outcome, input};

pub fn operations() -> Vec<Operation> {
    vec![
        Operation::new("create_token", OWNER, create)
            .at(Method::POST, "/tokens")
            .about("Make an API token for REST, MCP and NATS. Its value is shown this once."),
        Operation::new("list_tokens", OWNER, list).at(Method::GET, "/tokens").about("List the API tokens."),
        Operation::new("revoke_token", OWNER, revoke)
            .at(Method::DELETE, "/tokens/{token}")
            .about("Revoke an API token, at once."),
    ]
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum TokenScope {
    #[default]
    Read,
    Write,
}

#[derive(Serialize, JsonSchema)]
struct Token {
    id: TokenId,
    name: String,
    scope: TokenScope,
    /// The only project that it reaches.
    project_id: Option<ProjectId>,
    /// Only when it is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    token: Option<String>,
}

impl From<&ApiToken> for Token {
    fn from(token: &ApiToken) -> Self {
        let scope = if token.may_write { TokenScope::Write } else { TokenScope::Read };
        Self { id: token.id, name: token.name.clone(), scope, project_id: token.project, token: None }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Create {
    name: String,
    /// By default `read`. With `write` it can start tasks, and so run any command as you.
    scope: Option<TokenScope>,
    /// Confine it to this project.
    project: Option<String>,
}

async fn create(call: Call, input: Create) -> Outcome<Token> {
    let (id, name) = (TokenId::from_bits(call.id_bits(0)), input::one_line("name", &input.name, NAME_CHARS)?);
    let project = input.project.map(|project| call.project(Some(&project))).transpose()?.map(|project| project.id);
    // Derived from the key, so that a repeated request gets the same value and the log need not hold it.
    let value = blake3::keyed_hash(&call.yard.home.key.derive("yardarm token values"), &id.bits().to_le_bytes());
    let value = format!("yardarm_{value}");
    let (digest, may_write) = (call.yard.home.token_digest(&value), input.scope == Some(TokenScope::Write));
    let token = ApiToken { id, name, digest, may_write, project };
    call.execute(Command::Access(access::Command::CreateToken(token.clone()))).await?;
    Ok(Token { token: Some(value), ..(&token).into() })
}

async fn list(call: Call, Nothing {}: Nothing) -> Outcome<Vec<Token>> {
    let mut tokens = Vec::from_iter(call.yard.views.directory().tokens.values().map(Token::from));
    tokens.sort_by(|one, other| one.name.cmp(&other.name));
    Ok(tokens)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Revoke {
    /// Its name or id.
    token: String,
}

async fn revoke(call: Call, input: Revoke) -> Outcome<Token> {
    let directory = call.yard.views.directory();
    let found =
        directory.tokens.values().find(|token| token.name == input.token || token.id.to_string() == input.token);
    let token =
        found.ok_or_else(|| Cause::NotFound.because("There is no token of that name or id.", "List the tokens."))?;
    call.execute(Command::Access(access::Command::RevokeToken(token.id))).await?;
    Ok(token.into())
}
