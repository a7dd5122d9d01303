//! A table as rows of text, whatever kind of file holds it. To read another kind, implement [`Container`].

pub(super) mod delimited;
pub(super) mod feather;

use std::{
    collections::VecDeque,
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
};

use super::FileError;

pub(super) const MAX_LINE_BYTES: u64 = 64 * 1024;
const MAX_LINES: u32 = 10_000_000;
pub(super) const MAX_UNPACKED_BYTES: u64 = 2 << 30;
const MAX_READ_AHEAD_BYTES: usize = 16 << 20;

#[derive(Debug, Clone, Default)]
pub(super) struct Row {
    /// Its number, counted in its file's kind of [`Place`].
    pub line: u32,
    text: String,
    spans: Vec<Range<usize>>,
}

impl Row {
    pub fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Row {
        let mut row = Row::default();
        for cell in cells {
            row.spans.push(row.text.len()..row.text.len() + cell.len());
            row.text.push_str(cell);
        }
        row
    }

    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// A cell past the end of the row is empty.
    pub fn cell(&self, index: usize) -> &str {
        self.spans.get(index).and_then(|span| self.text.get(span.clone())).unwrap_or_default().trim_ascii()
    }

    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|index| self.cell(index))
    }

    /// A row must have the `needed` cells, and nothing past the table's `width`.
    pub fn check_fits(&self, needed: usize, width: usize) -> Result<(), String> {
        let cells = self.len();
        if cells < needed {
            return Err(format!("the row has {cells} of {} cells; is the file cut off?", width.max(needed)));
        }
        if (width..cells).any(|extra| !self.cell(extra).is_empty()) {
            return Err(format!(
                "the row has {cells} cells in a table of {width} columns; is a separator inside a value?"
            ));
        }
        Ok(())
    }

    /// Cells as column names: lower case, with only their letters and digits.
    pub fn names(&self) -> Vec<String> {
        self.cells().map(|cell| cell.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()).collect()
    }
}

/// A kind of file that holds a table.
pub(super) trait Container {
    /// Fills `row` with the next one. False at the end of the file.
    fn read(&mut self, row: &mut Row) -> Result<bool, FileError>;

    fn place(&self) -> Place;

    /// The last line, if it has no line break.
    fn unterminated_line(&self) -> Option<u32> {
        None
    }
}

/// What a row's number counts.
#[derive(Debug, Clone, Copy)]
pub(super) enum Place {
    Line,
    /// The column names are row 0.
    Row,
    /// An item in a JSON list.
    Candle,
}

impl Place {
    pub fn name(self, number: u32) -> String {
        match self {
            Place::Line => format!("line {number}"),
            Place::Row if number == 0 => "the column names".into(),
            Place::Row => format!("row {number}"),
            Place::Candle => format!("candle {number}"),
        }
    }

    pub fn error(self, path: &Path, number: u32, cause: impl Display) -> FileError {
        match self {
            Place::Line => FileError::new(path, Some(number), cause),
            Place::Row | Place::Candle => FileError::new(path, None, format_args!("{}: {cause}", self.name(number))),
        }
    }
}

pub(super) struct Table {
    path: PathBuf,
    container: Box<dyn Container>,
    ahead: VecDeque<Row>,
}

impl Table {
    pub fn new(path: &Path, container: impl Container + 'static) -> Table {
        Table { path: path.to_owned(), container: Box::new(container), ahead: VecDeque::new() }
    }

    pub fn place(&self) -> Place {
        self.container.place()
    }

    pub fn error(&self, line: u32, cause: impl Display) -> FileError {
        self.place().error(&self.path, line, cause)
    }

    pub fn unterminated_line(&self) -> Option<u32> {
        self.container.unterminated_line()
    }

    /// Up to `count` of the coming rows, without consuming them.
    pub fn peek(&mut self, count: usize) -> Result<&[Row], FileError> {
        let mut bytes = 0;
        let mut row = Row::default();
        while self.ahead.len() < count && bytes < MAX_READ_AHEAD_BYTES && self.read(&mut row)? {
            bytes += row.text.len() + size_of_val(row.spans.as_slice());
            self.ahead.push_back(row.clone());
        }
        let rows = self.ahead.make_contiguous();
        Ok(&rows[..count.min(rows.len())])
    }

    /// Drops rows that were peeked at.
    pub fn skip(&mut self, count: usize) {
        self.ahead.drain(..count.min(self.ahead.len()));
    }

    /// Fills `row` with the next one that is not empty. False at the end of the file.
    pub fn next(&mut self, row: &mut Row) -> Result<bool, FileError> {
        match self.ahead.pop_front() {
            Some(peeked) => *row = peeked,
            None => return self.read(row),
        }
        Ok(true)
    }

    fn read(&mut self, row: &mut Row) -> Result<bool, FileError> {
        while self.container.read(row)? {
            if row.cells().any(|cell| !cell.is_empty()) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
