//! Runs a container's library on a thread of its own, and holds its rows to the limits.
//!
//! A library may then drive the reading in its own way, and one that panics on a damaged file takes only that thread down.

use std::{
    mem, panic,
    path::{Path, PathBuf},
    sync::{
        Once,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread, vec,
};

use super::{Container, Fault, MAX_COLUMNS, MAX_LINE_BYTES, MAX_LINES, MAX_UNPACKED_BYTES, Place, Row};
use crate::FileError;

const THREAD_NAME: &str = "file decoder";
const BYTES_PER_MESSAGE: u64 = 16 * 1024;
const MESSAGES_AHEAD: usize = 8;

enum Message {
    Rows(Vec<Row>),
    End(Result<(), Fault>),
}

/// Where a decoder puts its rows.
pub(super) struct Sink {
    sender: SyncSender<Message>,
    unsent: Vec<Row>,
    unsent_bytes: u64,
    bytes: u64,
}

impl Sink {
    pub fn put(&mut self, number: u32, mut row: Row) -> Result<(), Fault> {
        let bytes = (row.text.len() + row.len() + 1) as u64;
        self.bytes += bytes;
        self.unsent_bytes += bytes;
        if number > MAX_LINES {
            return Err(Fault::TooManyRows);
        }
        if row.len() > MAX_COLUMNS {
            return Err(Fault::TooManyColumns);
        }
        if bytes > MAX_LINE_BYTES {
            return Err(Fault::RowTooLong);
        }
        if self.bytes > MAX_UNPACKED_BYTES {
            return Err(Fault::TooLarge);
        }
        row.line = number;
        self.unsent.push(row);
        if self.unsent_bytes >= BYTES_PER_MESSAGE { self.send() } else { Ok(()) }
    }

    fn send(&mut self) -> Result<(), Fault> {
        self.unsent_bytes = 0;
        self.sender.send(Message::Rows(mem::take(&mut self.unsent))).map_err(|_| Fault::Unwanted)
    }
}

pub(super) struct Decoded {
    path: PathBuf,
    place: Place,
    /// `None` once the decoder has ended well.
    messages: Option<Receiver<Message>>,
    rows: vec::IntoIter<Row>,
}

impl Decoded {
    /// The thread ends with `decode`, or soon after this is dropped.
    pub fn start(
        path: &Path,
        place: Place,
        decode: impl FnOnce(&mut Sink) -> Result<(), Fault> + Send + 'static,
    ) -> Result<Decoded, FileError> {
        hush_libraries();
        let (sender, messages) = sync_channel(MESSAGES_AHEAD);
        let run = move || {
            let mut sink = Sink { sender, unsent: Vec::new(), unsent_bytes: 0, bytes: 0 };
            let end = decode(&mut sink);
            // If the reader has gone, nobody is left to tell.
            if sink.send().is_ok() {
                let _ = sink.sender.send(Message::End(end));
            }
        };
        let thread = thread::Builder::new().name(THREAD_NAME.into());
        thread.spawn(run).map_err(|error| FileError::unreadable(path, None, error))?;
        Ok(Decoded { path: path.to_owned(), place, messages: Some(messages), rows: Vec::new().into_iter() })
    }
}

impl Container for Decoded {
    fn read(&mut self, row: &mut Row) -> Result<bool, FileError> {
        loop {
            if let Some(next) = self.rows.next() {
                *row = next;
                return Ok(true);
            }
            let Some(messages) = &self.messages else { return Ok(false) };
            let panicked = |_| Message::End(Err(Fault::damaged("its parts do not fit together")));
            match messages.recv().unwrap_or_else(panicked) {
                Message::Rows(rows) => self.rows = rows.into_iter(),
                Message::End(Ok(())) => self.messages = None,
                Message::End(Err(fault)) => return Err(FileError::new(&self.path, None, fault)),
            }
        }
    }

    fn place(&self) -> Place {
        self.place
    }
}

/// A library's panic is reported as a damaged file, so it needs no backtrace. A panic in our own code still gets one.
fn hush_libraries() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let own_folder = Path::new(file!()).with_file_name("");
            let is_ours = panic.location().is_some_and(|at| Path::new(at.file()).starts_with(own_folder));
            if is_ours || thread::current().name() != Some(THREAD_NAME) {
                report(panic);
            }
        }));
    });
}
