//! A table as rows of text, whatever kind of file holds it.
//!
//! To read another kind, write a function that puts its rows into a [`decoded::Sink`], and name its first bytes in [`source`].

mod archive;
mod batches;
mod decoded;
mod delimited;
mod excel;
mod fault;
mod feather;
mod json;
mod parquet;
mod read_ahead;
mod source;

use std::{
    collections::VecDeque,
    fmt::Display,
    ops::Range,
    path::{Path, PathBuf},
};

pub(super) use self::{fault::Fault, source::Source};
use super::{FileError, times::starts_like_a_date};

const MAX_LINE_BYTES: u64 = 64 * 1024;
const MAX_LINES: u32 = 10_000_000;
const MAX_COLUMNS: usize = 1_000;
const MAX_UNPACKED_BYTES: u64 = 2 << 30;
/// Of Feather and Parquet, which are unpacked a group of rows at a time.
const MAX_GROUP_BYTES: u64 = 512 << 20;
const MAX_READ_AHEAD_BYTES: usize = 16 << 20;
/// How far down a header may be.
pub(super) const MAX_TITLE_ROWS: usize = 50;
const MAX_FOOTER_ROWS: usize = 20;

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

    pub fn filled_cells(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    /// Whether it is only a line of dashes, or a row of units that change no value.
    fn is_decoration(&self) -> bool {
        self.cells().flat_map(str::chars).all(|c| "-=_`$€£".contains(c))
    }

    /// Whether it is a remark such as `Downloaded from …` or `Source: …`, and not what is left of a row that was cut off.
    fn is_remark(&self) -> bool {
        let Some(first) = self.filled_cells().next() else { return false };
        // What is left of a row is a ticker or a word in plain letters.
        let could_start_a_row = first.is_ascii() && first.contains(|c: char| c.is_ascii_alphanumeric());
        let is_prose = first.split_whitespace().count() >= 3
            || first.contains(": ")
            || first.starts_with('#')
            || !could_start_a_row;
        let has_value = self.filled_cells().any(starts_like_a_date);
        is_prose && !has_value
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
        self.cells().map(as_name).collect()
    }
}

pub(super) fn as_name(text: &str) -> String {
    text.to_lowercase().chars().filter(|c| c.is_alphanumeric()).collect()
}

/// A kind of file that holds a table.
trait Container {
    /// Fills `row` with the next one. False at the end of the file.
    fn read(&mut self, row: &mut Row) -> Result<bool, FileError>;

    fn place(&self) -> Place;

    /// The last line, if it has no line break.
    fn unterminated_line(&self) -> Option<u32> {
        None
    }
}

/// What a row's number counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    Line,
    /// In a sheet, or else after the column names, which are row 0.
    Row,
    /// In a JSON list. The names of its fields are item 0.
    Item,
}

impl Place {
    pub fn name(self, number: u32) -> String {
        match self {
            Place::Line => format!("line {number}"),
            Place::Row | Place::Item if number == 0 => "the column names".into(),
            Place::Row => format!("row {number}"),
            Place::Item => format!("item {number}"),
        }
    }

    pub fn error(self, path: &Path, number: u32, cause: impl Display) -> FileError {
        match self {
            Place::Line => FileError::new(path, Some(number), cause),
            Place::Row | Place::Item => FileError::new(path, None, format_args!("{}: {cause}", self.name(number))),
        }
    }
}

pub(super) struct Table {
    path: PathBuf,
    container: Box<dyn Container>,
    ahead: VecDeque<Row>,
}

impl Table {
    fn new(path: &Path, container: impl Container + 'static) -> Table {
        Table { path: path.to_owned(), container: Box::new(container), ahead: VecDeque::new() }
    }

    pub fn path(&self) -> &Path {
        &self.path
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

    /// Gives `take` every remaining row. One that it refuses is an error, unless it is decoration or a vendor's footer, or
    /// repeats the header, as in files that were joined end to end.
    pub fn each_row(
        &mut self,
        is_header: impl Fn(&Row) -> bool,
        mut take: impl FnMut(&Row) -> Result<(), String>,
    ) -> Result<(), FileError> {
        let mut row = Row::default();
        while self.next(&mut row)? {
            if let Err(cause) = take(&row)
                && !is_header(&row)
                && !row.is_decoration()
                && !(row.is_remark() && self.has_only_remarks_before(&is_header)?)
            {
                return Err(self.error(row.line, cause));
            }
        }
        Ok(())
    }

    /// Whether nothing but remarks comes before the end of the file, or before the next header.
    fn has_only_remarks_before(&mut self, is_header: impl Fn(&Row) -> bool) -> Result<bool, FileError> {
        let rest = self.peek(MAX_FOOTER_ROWS)?;
        Ok(rest.iter().find(|row| !row.is_remark()).map_or(rest.len() < MAX_FOOTER_ROWS, is_header))
    }

    /// Fills `row` with the next one that is not empty. False at the end of the file.
    fn next(&mut self, row: &mut Row) -> Result<bool, FileError> {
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
