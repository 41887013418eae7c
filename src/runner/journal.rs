//! The numbered reports of the current turn, on disk.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::watch;
use yardarm_actors::conversation::Report;
use yardarm_events::{Attempt, ReportNumber};

use super::protocol::{Frame, Note, ToolCall, to_line};

/// All that a server must be sent. It is read from the file, so a slow or absent server costs no memory.
#[derive(Clone)]
pub struct Outbound {
    pub file: Arc<File>,
    pub length: u64,
    pub calls: Vec<ToolCall>,
}

pub struct Journal {
    path: PathBuf,
    pub outbound: watch::Sender<Outbound>,
    last_number: ReportNumber,
    /// The highest attempt ever begun or ended here.
    pub attempt: Attempt,
    /// Whether that attempt has begun and not ended.
    pub is_open: bool,
}

impl Journal {
    /// A line that a crash cut short is dropped.
    pub fn open(folder: &Path) -> io::Result<Self> {
        let path = folder.join("journal.jsonl");
        let file = Arc::new(open_for_append(&path)?);
        let outbound = watch::Sender::new(Outbound { file: file.clone(), length: 0, calls: Vec::new() });
        let mut journal = Self { path, outbound, last_number: 0, attempt: 0, is_open: false };
        let (mut reader, mut line, mut length) = (BufReader::new(&*file), Vec::new(), 0);
        while reader.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
            let Ok(Frame::Noted { number, attempt, note }) = serde_json::from_slice(&line) else { break };
            journal.track(number, attempt, &note);
            length += line.len() as u64;
            line.clear();
        }
        file.set_len(length)?;
        journal.outbound.send_modify(|outbound| outbound.length = length);
        Ok(journal)
    }

    /// A power cut can take lines that the server has already recorded. Their numbers are never reused.
    pub fn continue_after(&mut self, recorded: ReportNumber) {
        self.last_number = self.last_number.max(recorded);
    }

    /// Begins a new file if the server has recorded all of this one.
    pub fn forget_if_recorded(&mut self, recorded: ReportNumber) -> io::Result<()> {
        if recorded >= self.last_number {
            fs::remove_file(&self.path)?;
            let file = Arc::new(open_for_append(&self.path)?);
            self.outbound.send_modify(|outbound| (outbound.file, outbound.length) = (file, 0));
        }
        Ok(())
    }

    pub fn write(&mut self, attempt: Attempt, note: Note) -> io::Result<()> {
        let (number, was_open) = (self.last_number + 1, self.is_open);
        self.track(number, attempt, &note);
        let line = to_line(&Frame::Noted { number, attempt, note });
        let file = self.outbound.borrow().file.clone();
        (&*file).write_all(&line)?;
        // Whether an agent was started, and whether it finished, must outlast a power cut.
        if was_open != self.is_open {
            file.sync_data()?;
        }
        self.outbound.send_modify(|outbound| outbound.length += line.len() as u64);
        Ok(())
    }

    fn track(&mut self, number: ReportNumber, attempt: Attempt, note: &Note) {
        (self.last_number, self.attempt) = (number, self.attempt.max(attempt));
        match note {
            Note::Report(Report::Started) => self.is_open = true,
            Note::Report(Report::Ended { .. }) => self.is_open = false,
            _ => {}
        }
    }
}

fn open_for_append(path: &Path) -> io::Result<File> {
    File::options().create(true).read(true).append(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_torn_line_is_dropped_and_numbers_go_on_past_the_servers() {
        let folder = tempfile::tempdir().unwrap();
        let mut journal = Journal::open(folder.path()).unwrap();
        journal.write(3, Note::Report(Report::Started)).unwrap();
        (&*journal.outbound.borrow().file).write_all(b"{\"noted\":{\"numb").unwrap();

        let mut journal = Journal::open(folder.path()).unwrap();
        assert_eq!((journal.attempt, journal.is_open), (3, true));
        journal.continue_after(7);
        journal.write(3, Note::Delta("x".into())).unwrap();
        assert_eq!(Journal::open(folder.path()).unwrap().last_number, 8);
    }
}
