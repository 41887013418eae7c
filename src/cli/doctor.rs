//! Checks this computer for what a yard needs. It calls no model.

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::process::Command;
use yardarm_events::Agent;

use super::output::{field, items};
use super::{Context, Reported};
use crate::access::password;
use crate::agents::{self, claude};
use crate::settings::Fallbacks;
use crate::turns::availability;
use crate::{Environment, runner};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Serialize)]
struct Check {
    name: &'static str,
    ok: bool,
    detail: String,
    fix: Option<String>,
}

/// What was found, or what is wrong and the fix.
type Finding = Result<String, (String, String)>;

pub async fn run(context: &Context) -> anyhow::Result<()> {
    let environment = &context.environment;
    let (git, (installed, login), server) = tokio::join!(git(environment), claude(environment), server(context));
    let findings = [
        ("git", git),
        ("runner", runner()),
        ("Claude Code", installed),
        ("Claude login", login),
        ("data folder", data_folder(context)),
        ("settings", settings(environment)),
        ("server", server),
    ];
    let checks = findings.map(|(name, finding)| match finding {
        Ok(detail) => Check { name, ok: true, detail, fix: None },
        Err((detail, fix)) => Check { name, ok: false, detail, fix: Some(fix) },
    });
    let line = |Check { name, ok, detail, fix }: &Check| {
        let fix = fix.as_ref().map(|fix| format!("{:<22}{fix}\n", "")).unwrap_or_default();
        format!("{:<8}{name:<14}{detail}\n{fix}", if *ok { "ok" } else { "FIX" })
    };
    context.output.print(&json!(checks), |_| checks.iter().map(line).collect());
    if checks.iter().all(|check| check.ok) { Ok(()) } else { Err(Reported.into()) }
}

async fn probe(program: impl AsRef<OsStr>, arguments: &[&str], environment: &Environment) -> Option<String> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(environment).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(PROBE_TIMEOUT, command.output()).await.ok()?.ok()?;
    Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()).filter(|text| !text.is_empty())
}

async fn git(environment: &Environment) -> Finding {
    probe("git", &["--version"], environment).await.ok_or(("not found".into(), "Install git.".into()))
}

fn runner() -> Finding {
    let program = runner::program().unwrap_or_default();
    let missing = || (format!("{} is missing", program.display()), "Install yardarm-runner beside yardarm.".into());
    program.is_file().then(|| program.display().to_string()).ok_or_else(missing)
}

async fn claude(server: &Environment) -> (Finding, Finding) {
    let Some(program) = availability::find(Agent::Claude, server) else {
        let no_login = ("cannot be checked without Claude Code".into(), "Install that first.".into());
        return (Err(("not found".into(), claude::INSTALL_FIX.into())), Err(no_login));
    };
    // As an agent would see it: its own variables only, and a config folder that is new.
    let mut environment = agents::environment(Agent::Claude, server);
    let config = tempfile::tempdir().ok();
    environment.extend(config.as_ref().map(|it| ("CLAUDE_CONFIG_DIR".into(), it.path().to_string_lossy().into())));
    let (version, status) =
        tokio::join!(probe(&program, &["--version"], &environment), probe(&program, &["auth", "status"], &environment));
    let broken = || (format!("{} does not run", program.display()), claude::INSTALL_FIX.into());
    let status: Value = status.and_then(|status| serde_json::from_str(&status).ok()).unwrap_or_default();
    let login = (status["loggedIn"] == true).then(|| field(&status, "authMethod"));
    let installed = version.map(|version| format!("{version} at {}", program.display())).ok_or_else(broken);
    (installed, login.ok_or(("signed out".into(), claude::SIGN_IN_FIX.into())))
}

fn data_folder(context: &Context) -> Finding {
    let path = context.data.path();
    let nearest = path.ancestors().find(|folder| folder.exists()).unwrap_or(path);
    let fix = "Make it writable, or set YARDARM_DATA_DIR.";
    tempfile::tempfile_in(nearest)
        .map(|_| path.display().to_string())
        .map_err(|error| (format!("{}: {error}", path.display()), fix.into()))
}

fn settings(environment: &Environment) -> Finding {
    Fallbacks::read(environment).map_err(|error| (error.to_string(), "Change or remove that variable.".to_owned()))?;
    match password::configured(environment) {
        Ok(None) => Ok("no password, so only this computer can connect".into()),
        Ok(Some(_)) => Ok("a password is set, so other devices can connect".into()),
        Err(rule) => Err((rule, "Run `yardarm password`.".into())),
    }
}

async fn server(context: &Context) -> Finding {
    let Ok(client) = context.client() else { return Ok("not running; `yardarm serve` starts it".into()) };
    let yard = client
        .call("get_yard", json!({}))
        .await
        .map_err(|error| (format!("{error:#}"), "See its output.".to_owned()))?;
    if let Some(problem) = items(&yard["problems"]).find_map(Value::as_str) {
        return Err((problem.into(), "Run the version of Yardarm that wrote this log, or a newer one.".into()));
    }
    match yard["blocked"].as_object().and_then(|blocked| blocked.values().next()) {
        Some(wait) => Err((field(wait, "reason"), field(wait, "fix"))),
        None => Ok(format!("running at {}", client.url().map(String::from).unwrap_or_default())),
    }
}
