//! Candles as a JSON list of lists, which is how freqtrade and ccxt save them. It is read as a stream.

use std::{
    cell::Cell,
    fmt,
    io::{self, BufReader, Read},
    path::Path,
};

use lastword_gate::wrapper::clipped;
use serde::de::{Deserializer, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    FileError,
    table::{MAX_LINE_BYTES, MAX_UNPACKED_BYTES, Row},
};

/// A table can also start with a bracket, around its first column's name.
pub(super) fn starts(text: &[u8]) -> bool {
    match text.trim_ascii_start() {
        [b'[', rest @ ..] => rest.trim_ascii_start().first().is_none_or(|next| b"[]{".contains(next)),
        other => other.starts_with(b"{"),
    }
}

/// `on_row` is given each list, numbered from 1.
pub(super) fn read(
    path: &Path,
    text: impl Read,
    on_row: impl FnMut(&Row) -> Result<(), String>,
) -> Result<(), FileError> {
    let room = Cell::new(MAX_LINE_BYTES);
    let mut refusal = None;
    let rationed = Rationed { text, room: &room, total: 0 };
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(rationed));
    let read = json.deserialize_seq(Candles { on_row, room: &room, refusal: &mut refusal });
    let Err(error) = read.and_then(|()| json.end()) else { return Ok(()) };
    Err(match refusal {
        Some(cause) => FileError::new(path, None, cause),
        None if error.is_io() || error.is_eof() => FileError::unreadable(path, None, &error.into()),
        None => {
            let expected = "JSON candles are a list of [time, open, high, low, close, volume]";
            FileError::new(path, None, format_args!("{expected}: {}", clipped(&error.to_string(), 200)))
        }
    })
}

/// Fails once `room` is used up, so that one endless value cannot fill the memory.
struct Rationed<'a, R> {
    text: R,
    room: &'a Cell<u64>,
    total: u64,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.room.get() == 0 {
            return Err(io::Error::other("one candle is longer than 64 KiB"));
        }
        if self.total > MAX_UNPACKED_BYTES {
            return Err(io::Error::other("it is larger than 2 GiB unpacked"));
        }
        let read = self.text.read(buffer)?;
        self.room.set(self.room.get().saturating_sub(read as u64));
        self.total += read as u64;
        Ok(read)
    }
}

struct Candles<'a, F> {
    on_row: F,
    room: &'a Cell<u64>,
    refusal: &'a mut Option<String>,
}

impl<'de, F: FnMut(&Row) -> Result<(), String>> Visitor<'de> for Candles<'_, F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<(), A::Error> {
        for number in 1..=u32::MAX {
            // Kept as text, so that no price passes through a float.
            let Some(values) = list.next_element::<Vec<Option<Box<RawValue>>>>()? else { break };
            self.room.set(MAX_LINE_BYTES);
            let cells = values.iter().map(|value| value.as_ref().map_or("", |value| value.get().trim_matches('"')));
            let mut row = Row::of(cells);
            row.line = number;
            if let Err(cause) = (self.on_row)(&row) {
                *self.refusal = Some(format!("candle {number}: {cause}"));
                return Err(serde::de::Error::custom("refused"));
            }
        }
        Ok(())
    }
}
