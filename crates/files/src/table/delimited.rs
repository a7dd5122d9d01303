//! The rows of a delimited file, such as CSV, read as a stream with their line numbers.

use std::{
    io::{BufRead, Read},
    mem,
    path::{Path, PathBuf},
};

use csv_core::{ReadRecordResult, Terminator};

use super::{Container, MAX_LINE_BYTES, MAX_LINES, MAX_UNPACKED_BYTES, Place, Row, read_ahead::ReadAhead};
use crate::FileError;

/// In rising order of preference: a file with semicolons may also be full of decimal commas.
const DELIMITERS: [u8; 4] = *b",|;\t";

pub(super) struct Delimited {
    path: PathBuf,
    source: ReadAhead,
    delimiter: u8,
    unquoter: csv_core::Reader,
    line_end: u8,
    line: Vec<u8>,
    lines_read: u32,
    unterminated_line: Option<u32>,
    bytes_read: u64,
}

impl Container for Delimited {
    fn read(&mut self, row: &mut Row) -> Result<bool, FileError> {
        let has_line = self.read_line()?;
        if has_line {
            self.split(row)?;
        }
        Ok(has_line)
    }

    fn place(&self) -> Place {
        Place::Line
    }

    fn unterminated_line(&self) -> Option<u32> {
        self.unterminated_line
    }
}

impl Delimited {
    /// Its separator is the one that splits the most lines into at least `columns` columns.
    pub fn new(path: &Path, mut source: ReadAhead, columns: usize) -> Result<Delimited, FileError> {
        let start = source.fill_buf().map_err(|error| FileError::unreadable(path, Some(1), error))?;
        let line_end = if start.contains(&b'\n') { b'\n' } else { b'\r' };
        let lines_split_by = |delimiter: &u8| {
            let lines = start.split(|byte| *byte == line_end).take(100);
            lines.filter(|line| line.iter().filter(|byte| *byte == delimiter).count() + 1 >= columns).count()
        };
        let delimiter =
            DELIMITERS.into_iter().filter(|d| lines_split_by(d) > 0).max_by_key(lines_split_by).unwrap_or(b',');
        Ok(Delimited {
            path: path.to_owned(),
            source,
            delimiter,
            unquoter: csv_core::ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build(),
            line_end,
            line: Vec::new(),
            lines_read: 0,
            unterminated_line: None,
            bytes_read: 0,
        })
    }

    fn error(&self, line: u32, cause: &str) -> FileError {
        FileError::new(&self.path, Some(line), cause)
    }

    fn read_line(&mut self) -> Result<bool, FileError> {
        self.line.clear();
        self.lines_read += 1;
        let read = self.source.by_ref().take(MAX_LINE_BYTES).read_until(self.line_end, &mut self.line);
        let length = read.map_err(|error| FileError::unreadable(&self.path, Some(self.lines_read), error))? as u64;
        self.bytes_read += length;
        if self.line.last().is_some_and(|last| *last != self.line_end) {
            self.unterminated_line = Some(self.lines_read);
        }
        let limit = match length {
            0 => return Ok(false),
            MAX_LINE_BYTES => "the line is longer than 64 KiB, so this is not a CSV file",
            _ if self.lines_read > MAX_LINES => "the file has more than 10 million lines; split it",
            _ if self.bytes_read > MAX_UNPACKED_BYTES => "the file is larger than 2 GiB unpacked; split it",
            _ => return Ok(true),
        };
        Err(self.error(self.lines_read, limit))
    }

    fn content(&self) -> &[u8] {
        let content = self.line.strip_suffix(&[self.line_end]).unwrap_or(&self.line);
        content.strip_suffix(b"\r").unwrap_or(content)
    }

    fn split(&mut self, row: &mut Row) -> Result<(), FileError> {
        let mut text = mem::take(&mut row.text).into_bytes();
        let content = self.content();
        let mut start = 0;
        text.clear();
        row.spans.clear();
        row.line = self.lines_read;
        if memchr::memchr(b'"', content).is_none() {
            text.extend_from_slice(content);
            for end in memchr::memchr_iter(self.delimiter, content).chain([content.len()]) {
                row.spans.push(mem::replace(&mut start, end + 1)..end);
            }
        } else {
            row.spans.extend(self.unquote(&mut text)?.into_iter().map(|end| mem::replace(&mut start, end)..end));
        }
        row.text = String::from_utf8(text).unwrap_or_default();
        Ok(())
    }

    /// Reads on while a quoted cell has line breaks. Returns where each cell ends in `text`.
    fn unquote(&mut self, text: &mut Vec<u8>) -> Result<Vec<usize>, FileError> {
        let first_line = self.lines_read;
        let last_byte = self.bytes_read + MAX_LINE_BYTES;
        let mut ends = Vec::new();
        self.unquoter.reset();
        loop {
            let line = [self.content(), b"\n"].concat();
            let written = text.len();
            let cells = ends.len();
            text.resize(written + line.len(), 0);
            ends.resize(cells + line.len(), 0);
            let (result, _, bytes, ended) = self.unquoter.read_record(&line, &mut text[written..], &mut ends[cells..]);
            text.truncate(written + bytes);
            ends.truncate(cells + ended);
            if result == ReadRecordResult::Record {
                return Ok(ends);
            }
            if !self.read_line()? || self.bytes_read > last_byte || !self.continues_quoted_cell() {
                return Err(self.error(first_line, "a quote is not closed; is it a stray one, or is the file cut off?"));
            }
        }
    }

    /// A closing quote must end its cell. Otherwise two stray quotes would swallow the rows between them.
    fn continues_quoted_cell(&self) -> bool {
        let content = self.content();
        let mut quotes = memchr::memchr_iter(b'"', content);
        while let Some(at) = quotes.next() {
            match content.get(at + 1) {
                Some(b'"') => _ = quotes.next(),
                next => return next.is_none_or(|byte| *byte == self.delimiter),
            }
        }
        true
    }
}
