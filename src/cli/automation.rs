//! API tokens, and watching public events.

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use yardarm_actors::{Cause, Rejection};
use yardarm_events::limits::RESTART_BACKOFF;

use super::Context;
use super::output::{field, items, table};

#[derive(Subcommand)]
pub enum Token {
    /// Make a token, and print it this once
    Create {
        name: String,
        /// read, or write, which can start tasks and so run any command as you
        #[arg(long, default_value = "read")]
        scope: String,
        /// Confine it to this project
        #[arg(long)]
        project: Option<String>,
    },
    /// List the tokens
    List,
    /// Revoke a token, by its name or id
    Revoke { token: String },
}

pub async fn token(context: &Context, command: Token) -> anyhow::Result<()> {
    let list = |tokens: &Value| {
        let rows = items(tokens).map(|token| ["name", "id", "scope", "project_id"].map(|name| field(token, name)));
        table(["NAME", "ID", "SCOPE", "PROJECT"], rows, "No tokens.")
    };
    let (operation, input, show): (_, _, fn(&Value) -> String) = match command {
        Token::Create { name, scope, project } => {
            ("create_token", json!({ "name": name, "scope": scope, "project": project }), |token| field(token, "token"))
        }
        Token::List => ("list_tokens", json!({}), list),
        Token::Revoke { token } => {
            ("revoke_token", json!({ "token": token }), |token| format!("Revoked {}.", field(token, "name")))
        }
    };
    context.output.print(&context.client()?.call(operation, input).await?, show);
    Ok(())
}

#[derive(Args)]
pub struct Watch {
    /// Only this project's
    #[arg(long)]
    project: Option<String>,
    /// Begin after this position; 0 gives them all [default: now]
    #[arg(long, value_name = "POSITION")]
    after: Option<u64>,
}

/// Goes on through a restart of the server, with no gap.
pub async fn watch(context: &Context, watch: Watch) -> anyhow::Result<()> {
    let (client, mut after, mut has_begun) = (context.client()?, json!(watch.after), false);
    loop {
        let input =
            json!({ "after": after, "project": watch.project, "timeout_seconds": if has_begun { 60 } else { 0 } });
        match client.call("list_events", input).await {
            Ok(mut page) => {
                let line = |event: &Value| ["time", "position", "subject"].map(|name| field(event, name)).join("  ");
                items(&page["events"]).for_each(|event| context.output.print(event, line));
                (after, has_begun) = (page["position"].take(), true);
            }
            Err(error)
                if has_begun && error.downcast_ref::<Rejection>().is_some_and(|it| it.cause == Cause::Unavailable) =>
            {
                tokio::time::sleep(RESTART_BACKOFF).await;
            }
            Err(error) => return Err(error),
        }
    }
}
