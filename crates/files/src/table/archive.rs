//! ZIP archives, of one table or of its parts.

use std::{
    fs::File,
    io::{self, BufReader, Seek},
};

use zip::{ZipArchive, result::ZipError};

use super::{Fault, MAX_UNPACKED_BYTES};

const MAX_FILES: usize = 20_000;
/// A workbook's texts are held in memory. This is about a million candles.
const MAX_WORKBOOK_BYTES: u64 = 256 << 20;
const WORKBOOK: &str = "xl/workbook.xml";
/// The parts that mark the other spreadsheets that are ZIP archives.
const OTHER_SPREADSHEETS: [&str; 3] = ["xl/workbook.bin", "content.xml", "Index/Document.iwa"];
const TABLE_ENDINGS: [&str; 11] =
    [".csv", ".tsv", ".json", ".jsonl", ".feather", ".arrow", ".parquet", ".xlsx", ".xls", ".gz", ".zst"];

pub(super) struct Archive {
    zip: ZipArchive<BufReader<File>>,
    /// The files to read.
    names: Vec<String>,
}

impl Archive {
    pub fn new(file: File) -> Result<Archive, Fault> {
        // The list of files is at the end, so it is the first thing that a broken download loses.
        let zip = ZipArchive::new(BufReader::new(file)).map_err(|_| Fault::CutOff)?;
        if zip.len() > MAX_FILES {
            return Err(Fault::Refused("the archive has more than 20,000 files; unpack it".into()));
        }
        let names = zip.file_names().map(|name| Ok(name?.into_owned())).collect::<Result<_, Fault>>()?;
        Ok(Archive { zip, names })
    }

    /// It refuses a spreadsheet that cannot be read.
    pub fn is_workbook(&self) -> Result<bool, Fault> {
        let has = |part: &str| self.names.iter().any(|name| name.eq_ignore_ascii_case(part));
        if OTHER_SPREADSHEETS.into_iter().any(has) {
            return Err(Fault::Refused("it is a spreadsheet of another kind than .xlsx; save it as that".into()));
        }
        if has(WORKBOOK) && self.unpacked_bytes()? > MAX_WORKBOOK_BYTES {
            return Err(Fault::Refused("the workbook is larger than 256 MiB unpacked; save the sheet as CSV".into()));
        }
        Ok(has(WORKBOOK))
    }

    pub fn into_file(self) -> File {
        self.zip.into_inner().into_inner()
    }

    /// Keeps the file that `wanted` names, or else the tables, which must be parts of one whole.
    pub fn narrowed_to(mut self, wanted: Option<&str>) -> Result<Archive, Fault> {
        self.names.retain(|name| !is_clutter(name));
        self.names.sort();
        let is_kept = |name: &&String| match wanted {
            Some(wanted) => *name == wanted,
            None => TABLE_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending)),
        };
        let kept = Vec::from_iter(self.names.iter().filter(is_kept).cloned());
        match wanted {
            _ if self.names.is_empty() => return Err(Fault::Refused("the archive has no files".into())),
            Some(_) if kept.is_empty() => return Err(Fault::choose_among("files", &self.names)),
            // Some vendors' tables end in `.txt`. Beside other tables, such a file is a note.
            None if kept.is_empty() => {}
            _ => self.names = kept,
        }
        if !self.names.windows(2).all(|pair| are_parts_of_one_table(&pair[0], &pair[1])) {
            return Err(Fault::choose_among("files", &self.names));
        }
        if self.unpacked_bytes()? > MAX_UNPACKED_BYTES {
            return Err(Fault::Refused("the archive is larger than 2 GiB unpacked; unpack it".into()));
        }
        Ok(self)
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// A temporary file, since most containers are read by seeking.
    pub fn unpack(&mut self, name: &str) -> Result<File, Fault> {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut self.zip.by_name(name)?, &mut file)?;
        file.rewind()?;
        Ok(file)
    }

    /// By the archive's own word, to which its library holds it.
    fn unpacked_bytes(&self) -> Result<u64, Fault> {
        let mut total = 0_u64;
        for name in &self.names {
            let index = self.zip.index_for_name(name).ok_or(ZipError::FileNotFound)?;
            total = total.saturating_add(self.zip.by_index_data(index)?.size());
        }
        Ok(total)
    }
}

/// Parts differ only in a date or a small number. Anything else may be another market, as `7203.csv` beside `6758.csv`.
fn are_parts_of_one_table(one: &str, other: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let numbers = |name| str::split(name, |c| !is_digit(c)).filter(|digits| !digits.is_empty());
    let counts_parts = |digits: &str| digits.len() <= 3 || digits.starts_with("19") || digits.starts_with("20");
    let mut differing = numbers(one).zip(numbers(other)).filter(|(ones, others)| ones != others);
    one.replace(is_digit, "") == other.replace(is_digit, "")
        && differing.all(|(ones, others)| counts_parts(ones) && counts_parts(others))
}

/// Folders, and what an operating system or a vendor adds.
fn is_clutter(name: &str) -> bool {
    let own = name.rsplit(['/', '\\']).next().unwrap_or_default().to_lowercase();
    own.is_empty() || own.starts_with('.') || own.starts_with("readme") || name.starts_with("__MACOSX")
}

impl From<ZipError> for Fault {
    fn from(error: ZipError) -> Fault {
        match error {
            ZipError::Io(error) => error.into(),
            ZipError::UnsupportedArchive(_) | ZipError::CompressionMethodNotSupported(_) => {
                Fault::Refused(format!("it must be unpacked first: {error}"))
            }
            other => Fault::damaged(other),
        }
    }
}
