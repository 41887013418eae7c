use std::io::{BufRead, BufReader};
use std::sync::mpsc::{Receiver, channel};

use super::{PATIENCE, Value, Yard};

/// A client of `/api/stream`.
pub struct Stream(Receiver<(Option<u64>, Value)>);

impl Stream {
    pub fn open(yard: &Yard, last_event_id: Option<u64>) -> Self {
        let request = yard.request(reqwest::Method::GET, "/api/stream");
        let request = last_event_id.into_iter().fold(request, |request, id| request.header("last-event-id", id));
        let lines = BufReader::new(request.send().unwrap().error_for_status().unwrap()).lines();
        let (sender, events) = channel();
        std::thread::spawn(move || {
            let (mut id, mut data) = (None, None);
            for line in lines.map_while(Result::ok) {
                match line.split_once(": ") {
                    Some(("id", value)) => id = value.parse().ok(),
                    Some(("data", value)) => data = serde_json::from_str(value).ok(),
                    _ if data.take().is_some_and(|data| sender.send((id.take(), data)).is_err()) => return,
                    _ => {}
                }
            }
        });
        Self(events)
    }

    /// An event's id, if it has one, and its data.
    #[track_caller]
    pub fn next(&mut self) -> (Option<u64>, Value) {
        self.0.recv_timeout(PATIENCE).expect("the stream ended or went quiet")
    }

    #[track_caller]
    pub fn skip_to_latest(&mut self) {
        self.next();
        self.0.try_iter().for_each(drop);
    }
}
