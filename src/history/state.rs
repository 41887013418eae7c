//! The board at any point in the log, and what changed between two.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use yardarm_actors::Cause;
use yardarm_events::log::Reader;
use yardarm_events::{Position, Timestamp};
use yardarm_projections::Board;

use super::{Point, Scan};
use crate::data_dir::DataDir;
use crate::operations::wire;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "PastState")]
pub struct State {
    /// Of the last event that it includes.
    pub position: Position,
    pub time: Timestamp,
    pub paused: bool,
    pub slots: u32,
    pub settings: BTreeMap<String, String>,
    pub projects: Vec<wire::Project>,
    pub managers: Vec<wire::Chat>,
    pub tasks: Vec<wire::Task>,
    /// How many events up to here could not be read, and are left out.
    pub unreadable: u64,
}

/// With no point, as it is now.
pub async fn at(reader: &Reader, point: Option<Point>, workspace: &DataDir) -> anyhow::Result<State> {
    let head = reader.head().await?.position;
    if let Some(Point::Position(position)) = point.filter(|point| matches!(point, Point::Position(at) if *at > head)) {
        let reason = format!("There is no event {position}: the log ends at {head}.");
        return Err(Cause::NotFound.because(reason, "Give an earlier position, or a time.").into());
    }
    let (mut board, mut scan) = (Board::default(), Scan::after(reader, 0));
    let (mut position, mut time, mut unreadable) = (0, Timestamp(0), 0);
    while let Some(record) =
        scan.next().await?.filter(|record| record.position <= head && !point.is_some_and(|it| it.is_before(record)))
    {
        anyhow::ensure!(
            record.position == position + 1,
            "Event {} is missing, so the state cannot be worked out",
            position + 1
        );
        (position, time) = (record.position, Timestamp(record.time));
        if !record.stream.starts_with("transcript/") {
            unreadable += u64::from(record.decode().map(|envelope| board.apply(&envelope)).is_err());
        }
    }
    let (directory, chats) = (board.directory(), board.chats());
    Ok(State {
        position,
        time,
        paused: directory.paused,
        slots: directory.slots,
        settings: directory.settings.clone(),
        projects: wire::projects(directory),
        managers: chats.iter().filter(|chat| !chat.id.is_task()).map(|chat| wire::Chat::new(chat, directory)).collect(),
        tasks: chats.iter().filter_map(|chat| wire::Task::new(chat, workspace, directory)).collect(),
        unreadable,
    })
}

#[derive(Serialize)]
pub struct Difference {
    /// `yard`, `project`, `manager` or `task`.
    pub entity: &'static str,
    pub id: String,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    /// Each field that differs, with its value before and after.
    pub fields: BTreeMap<String, [Value; 2]>,
}

pub fn diff(from: &State, to: &State) -> Vec<Difference> {
    let (before, after) = (entities(from), entities(to));
    let keys = std::collections::BTreeSet::from_iter(before.keys().chain(after.keys()));
    let difference = |key: &(&'static str, String)| {
        let (old, new) = (before.get(key).unwrap_or(&Value::Null), after.get(key).unwrap_or(&Value::Null));
        let names = [old, new].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys());
        // These change with everything else.
        let names =
            names.filter(|name| old[name] != new[name] && !["id", "position", "updated_at"].contains(&name.as_str()));
        let fields: BTreeMap<_, _> = names.map(|name| (name.clone(), [old[name].clone(), new[name].clone()])).collect();
        let change = if old.is_null() {
            "added"
        } else if new.is_null() {
            "removed"
        } else {
            "changed"
        };
        (!fields.is_empty()).then(|| Difference { entity: key.0, id: key.1.clone(), change, fields })
    };
    keys.into_iter().filter_map(difference).collect()
}

fn entities(state: &State) -> BTreeMap<(&'static str, String), Value> {
    let yard = json!({ "id": "yard", "paused": state.paused, "slots": state.slots, "settings": state.settings });
    let lists = [
        ("yard", json!([yard])),
        ("project", json!(state.projects)),
        ("manager", json!(state.managers)),
        ("task", json!(state.tasks)),
    ];
    let keyed = |(entity, list): (&'static str, Value)| {
        let items: Vec<Value> = serde_json::from_value(list).unwrap_or_default();
        items.into_iter().map(move |item| ((entity, item["id"].as_str().unwrap_or_default().to_owned()), item))
    };
    lists.into_iter().flat_map(keyed).collect()
}
