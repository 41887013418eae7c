use std::net::IpAddr;

use anyhow::Context as _;
use clap::Args;
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;
use yardarm_events::Agent;
use yardarm_events::log::jetstream;
use yardarm_projections::{Chat, Status, TaskFilter};

use super::Context;
use crate::access::password;
use crate::agents::claude;
use crate::server::Server;
use crate::turns::availability;
use crate::yard::{Home, LOG_SCHEMA, Yard, discard_derived_files};

const DEFAULT_PORT: u16 = 3000;

#[derive(Args)]
pub struct Listen {
    /// 0 picks a free one [default: YARDARM_PORT, or 3000]
    #[arg(long)]
    port: Option<u16>,
    /// The address to listen on [default: YARDARM_HOST, or 127.0.0.1; with a password, 0.0.0.0]
    #[arg(long, value_name = "ADDRESS")]
    host: Option<IpAddr>,
}

pub async fn run(context: Context, listen: Listen, standby: bool) -> anyhow::Result<()> {
    let running = Running::start(&context, listen, standby, "Yardarm is running on:").await?;
    if availability::find(Agent::Claude, &context.environment).is_none() {
        eprintln!("Claude Code was not found, so its work will wait. {}", claude::INSTALL_FIX);
    }
    let (server, outcome) = running.until_stopped().await;
    let yard = server.yard();
    let (agents, idle) = (running_chats(&yard).await.unwrap_or_default().len(), yard.boxes.lingering().len());
    server.stop().await;
    outcome?;
    context.output.print(&json!({ "stopped": true, "agents_running": agents, "agents_idle": idle }), |_| {
        let mut words = match agents {
            0 => "Stopped. No turn is running.".to_owned(),
            1 => "Stopped. 1 agent is still running, and the next start picks it back up.".into(),
            _ => format!("Stopped. {agents} agents are still running, and the next start picks them back up."),
        };
        words
            .extend((idle > 0).then(|| {
                format!("\nIdle agents and their background processes stay up for half an hour: {idle} now.")
            }));
        words
            + if agents + idle > 0 {
                "\nTo end agents too, run `yardarm stop --all` before you stop the server."
            } else {
                ""
            }
    });
    Ok(())
}

pub struct Running {
    server: Server,
    signals: [tokio::signal::unix::Signal; 3],
}

impl Running {
    pub async fn start(context: &Context, listen: Listen, standby: bool, headline: &str) -> anyhow::Result<Self> {
        let level = variable(context, "YARDARM_LOG")?.unwrap_or(LevelFilter::INFO);
        let format = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false).with_ansi(false);
        tracing_subscriber::registry().with(format).with(Targets::new().with_target("yardarm", level)).init();
        let port = listen.port.or(variable(context, "YARDARM_PORT")?).unwrap_or(DEFAULT_PORT);
        let host = listen.host.or(variable(context, "YARDARM_HOST")?);

        // Held until the process ends.
        std::mem::forget(context.data.lock().await?);
        let home = Home::open(context.data.clone(), context.environment.clone())?;
        if standby {
            let jetstream =
                home.jetstream.as_ref().context("A standby follows JetStream, so it needs --nats or NATS_URL")?;
            // Found out now, and not on the day that it is needed.
            password::configured(&context.environment).map_err(anyhow::Error::msg)?;
            // A standby keeps no views up to date, so an earlier leader's would outlast any erasure.
            discard_derived_files(&context.data)?;
            jetstream::follow_until_leaderless(&context.data.log(), &LOG_SCHEMA, jetstream).await?;
            tracing::info!("the leader has gone quiet; taking over");
        }
        let signals =
            [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?];
        // A file size limit then fails a write, as a full disk does, and does not end the process.
        drop(signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?);
        let server = Server::start(home, host, port).await?;

        let (url, data) = (&server.urls[0].1, context.data.path().display());
        let link = format!("{url}{}", server.yard().home.sign_in_links.make());
        let urls: String =
            server.urls.iter().map(|(label, url)| format!("  {:<11} {url}\n", format!("{label}:"))).collect();
        let started = json!({ "url": url, "sign_in": link, "urls": server.urls, "data_dir": context.data.path() });
        context.output.print(&started, |_| {
            format!("{headline}\n{urls}  Data:       {data}\n\nOpen this link to sign in (`yardarm open` makes a new one):\n  {link}\n\n")
        });
        Ok(Self { server, signals })
    }

    /// Until a signal comes, or the yard cannot go on.
    pub async fn until_stopped(mut self) -> (Server, anyhow::Result<()>) {
        let outcome = tokio::select! {
            _ = futures_util::future::select_all(self.signals.iter_mut().map(|signal| Box::pin(signal.recv()))) => Ok(()),
            error = self.server.given_up() => Err(error),
        };
        (self.server, outcome)
    }
}

fn variable<T: std::str::FromStr>(context: &Context, name: &str) -> anyhow::Result<Option<T>> {
    let parse = |value: &String| value.parse().ok().with_context(|| format!("{name} cannot be {value:?}"));
    context.environment.get(name).map(parse).transpose()
}

pub async fn running_chats(yard: &Yard) -> anyhow::Result<Vec<Chat>> {
    let statuses = vec![Status::Starting, Status::Working];
    let mut chats = yard.views.managers().await?;
    chats.retain(|chat| statuses.contains(&chat.status()));
    chats.extend(yard.views.tasks(&TaskFilter { statuses, limit: u32::MAX, ..TaskFilter::default() }).await?);
    Ok(chats)
}
