//! Excel workbooks. A cell is read as its value, whatever its format shows.

use std::{
    fs::File,
    io::{BufReader, Seek},
    ops::ControlFlow,
};

use calamine::{Data, ExcelDateTime, Reader, SheetType, SheetVisible, Xls, XlsError, Xlsx};
use jiff::{Unit, civil::DateTime};

use super::{Fault, MAX_COLUMNS, MAX_LINE_BYTES, MAX_TITLE_ROWS, Row, decoded::Sink};
use crate::times::spell_local;

pub(super) const XLS_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";
/// The old format is read whole.
const MAX_XLS_BYTES: u64 = 64 << 20;
const MAX_SHEETS: usize = 1_000;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Xlsx,
    Xls,
}

pub(super) enum Workbook {
    Xlsx(Box<Xlsx<BufReader<File>>>),
    Xls(Box<Xls<BufReader<File>>>),
}

/// Takes a row and its number, and says whether to go on.
type TakeRow<'a> = &'a mut dyn FnMut(u32, Row) -> Result<ControlFlow<()>, Fault>;

impl Workbook {
    pub fn open(mut file: File, kind: Kind) -> Result<Workbook, Fault> {
        file.rewind()?;
        match kind {
            Kind::Xlsx => Ok(Workbook::Xlsx(Xlsx::new(BufReader::new(file)).map_err(Fault::damaged)?.into())),
            Kind::Xls if file.metadata()?.len() > MAX_XLS_BYTES => {
                Err(Fault::Refused("the workbook is larger than 64 MiB; save the sheet as CSV".into()))
            }
            Kind::Xls => match Xls::new(BufReader::new(file)) {
                Ok(book) => Ok(Workbook::Xls(book.into())),
                // A locked .xlsx is wrapped in the old format.
                Err(XlsError::Password | XlsError::Cfb(_)) => {
                    Err(Fault::Refused("the workbook has a password, or is damaged; save it again without one".into()))
                }
                Err(other) => Err(Fault::damaged(other)),
            },
        }
    }

    /// Reads the `wanted` sheet, or else the one that has a table of at least `columns` columns.
    pub fn decode(mut self, wanted: Option<String>, columns: usize, sink: &mut Sink) -> Result<(), Fault> {
        let sheet = match wanted {
            Some(name) if self.sheets(|_| true).contains(&name) => name,
            Some(_) => return Err(Fault::choose_among("sheets", &self.sheets(|_| true))),
            None => self.sheet_with_a_table(columns)?,
        };
        self.read(&sheet, &mut |number, row| sink.put(number, row).map(ControlFlow::Continue))
    }

    fn sheets(&self, is_kept: fn(SheetVisible) -> bool) -> Vec<String> {
        let sheets = match self {
            Workbook::Xlsx(book) => book.sheets_metadata(),
            Workbook::Xls(book) => book.sheets_metadata(),
        };
        let kept = sheets.iter().filter(|sheet| sheet.typ == SheetType::WorkSheet && is_kept(sheet.visible));
        kept.map(|sheet| sheet.name.clone()).collect()
    }

    fn sheet_with_a_table(&mut self, columns: usize) -> Result<String, Fault> {
        let visible = self.sheets(|state| state == SheetVisible::Visible);
        let mut found = Vec::new();
        match visible.len() {
            0 => return Err(Fault::Refused("the workbook has no sheet".into())),
            1 => {}
            2..=MAX_SHEETS => {
                for sheet in &visible {
                    if self.has_a_table(sheet, columns)? {
                        found.push(sheet.clone());
                    }
                }
            }
            _ => return Err(Fault::choose_among("sheets", &visible)),
        }
        match found.as_slice() {
            // The reader can say best what the first sheet lacks.
            [] => Ok(visible[0].clone()),
            [only] => Ok(only.clone()),
            several => Err(Fault::choose_among("sheets with a table", several)),
        }
    }

    /// A table is a header and a row, at the least.
    fn has_a_table(&mut self, sheet: &str, columns: usize) -> Result<bool, Fault> {
        let mut seen = 0;
        let mut wide = 0;
        self.read(sheet, &mut |_, row| {
            seen += 1;
            wide += usize::from(row.filled_cells().count() >= columns);
            Ok(if wide == 2 || seen > MAX_TITLE_ROWS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(wide >= 2)
    }

    fn read(&mut self, sheet: &str, take: TakeRow) -> Result<(), Fault> {
        match self {
            Workbook::Xlsx(book) => {
                let mut reader = book.worksheet_cells_reader(sheet).map_err(Fault::damaged)?;
                let cells = std::iter::from_fn(|| reader.next_cell().transpose()).map(|cell| {
                    let cell = cell.map_err(Fault::damaged)?;
                    let (row, column) = cell.get_position();
                    Ok(Cell { row, column: column as usize, text: spell(&cell.get_value().clone().into()) })
                });
                gather(cells, take)
            }
            Workbook::Xls(book) => {
                let range = book.worksheet_range(sheet).map_err(Fault::damaged)?;
                let (top, left) = range.start().unwrap_or_default();
                let cells = range.used_cells().map(|(row, column, value)| {
                    Ok(Cell { row: top + row as u32, column: left as usize + column, text: spell(value) })
                });
                gather(cells, take)
            }
        }
    }
}

/// Its row and column count from 0.
struct Cell {
    row: u32,
    column: usize,
    text: String,
}

/// Puts cells into their rows. A sheet leaves out the empty ones, so each row is made as wide as those above it.
fn gather(cells: impl Iterator<Item = Result<Cell, Fault>>, take: TakeRow) -> Result<(), Fault> {
    let mut texts = Vec::<String>::new();
    let mut number = None;
    let row_of = |texts: &[String]| Row::of(texts.iter().map(String::as_str));
    for cell in cells {
        let Cell { row, column, text } = cell?;
        if text.is_empty() {
            continue;
        }
        if column >= MAX_COLUMNS {
            return Err(Fault::TooManyColumns);
        }
        if text.len() as u64 > MAX_LINE_BYTES {
            return Err(Fault::RowTooLong);
        }
        let own = row.saturating_add(1);
        if let Some(finished) = number.replace(own).filter(|earlier| *earlier != own) {
            if take(finished, row_of(&texts))?.is_break() {
                return Ok(());
            }
            texts.fill(String::new());
        }
        texts.resize(texts.len().max(column + 1), String::new());
        texts[column] = text;
    }
    number.map_or(Ok(()), |last| take(last, row_of(&texts)).map(|_| ()))
}

fn spell(value: &Data) -> String {
    match value {
        Data::DateTime(time) => spell_time(time).unwrap_or_else(|| time.as_f64().to_string()),
        other => other.to_string(),
    }
}

fn spell_time(time: &ExcelDateTime) -> Option<String> {
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(u8::cast_signed);
    let exact = DateTime::new(year.try_into().ok()?, month, day, hour, minute, second, i32::from(milli) * 1_000_000);
    // A time is a fraction of a day there, so a column that was filled by adding drifts off the whole second.
    let rounded = exact.ok()?.round(Unit::Second).ok()?;
    Some(if time.as_f64() < 1.0 { rounded.time().to_string() } else { spell_local(rounded) })
}
