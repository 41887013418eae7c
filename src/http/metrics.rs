//! `GET /metrics`, in Prometheus's text format.

use std::fmt::Write;
use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use strum::IntoEnumIterator;
use yardarm_projections::Status;

use super::{Refusal, Site};
use crate::operations::{Caller, Failure};

pub async fn metrics(
    State(site): State<Arc<Site>>,
    Extension(caller): Extension<Caller>,
) -> Result<impl IntoResponse, Refusal> {
    caller.must_see_whole_yard()?;
    let yard = site.yard();
    let (stats, directory, head) = (yard.log.stats(), yard.views.directory(), yard.log.head().position);
    let tasks = yard.views.task_counts().await.map_err(|error| Failure::from(error).0)?;
    let cost = yard.views.total_cost().await.map_err(|error| Failure::from(error).0)?;

    let mut text = String::new();
    let mut family = |name: &str, help: &str, samples: &[(String, f64)]| {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP yardarm_{name} {help}\n# TYPE yardarm_{name} {kind}");
        text.extend(samples.iter().map(|(labels, value)| format!("yardarm_{name}{labels} {value}\n")));
    };
    let count = |status| tasks.iter().find(|(known, _)| *known == status).map_or(0.0, |(_, count)| *count as f64);
    family(
        "tasks",
        "Tasks by status.",
        &Vec::from_iter(Status::iter().map(|it| (format!("{{status=\"{it}\"}}"), count(it)))),
    );
    for (name, help, value) in [
        ("log_writable", "1 while the log takes commits.", f64::from(yard.log.is_open())),
        ("log_position", "The position of the last durable event.", head as f64),
        ("log_commits_total", "Group commits.", stats.commits as f64),
        ("log_events_total", "Events committed.", stats.events as f64),
        ("log_commit_seconds_total", "Time spent committing.", stats.committing.as_secs_f64()),
        (
            "views_lag_events",
            "Durable events that the views do not show yet.",
            head.saturating_sub(yard.views.position()) as f64,
        ),
        ("actors_loaded", "Actors in memory.", yard.engine.loaded_actors() as f64),
        ("slots", "Tasks that may run at once.", directory.slots.into()),
        ("paused", "1 while the brake is on.", f64::from(directory.paused)),
        ("agents_blocked", "Agents that are missing, signed out or rate-limited.", directory.blocked.len() as f64),
        ("cost_usd_total", "What all turns have cost, deleted projects' too.", cost as f64 / 1e6),
    ] {
        family(name, help, &[(String::new(), value)]);
    }
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4")], text))
}
