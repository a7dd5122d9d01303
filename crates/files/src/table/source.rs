//! Opens a file as the container that its first bytes show, whatever its name is.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::{Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;

use super::{
    Fault, Place, Table, archive::Archive, decoded::Decoded, delimited::Delimited, excel, feather, json, parquet,
    read_ahead::ReadAhead,
};
use crate::{FileError, as_text};

const GZIP: &[u8] = b"\x1f\x8b";
const ZSTANDARD: &[u8] = b"\x28\xb5\x2f\xfd";
const ZIP: &[u8] = b"PK\x03\x04";
/// What market data also comes in, and the way from there to a file that can be read.
const NOT_READ: [(&[u8], &str); 7] = [
    (b"FEA1", "it is in Feather's first format; save it again with a newer pandas"),
    (b"7z\xbc\xaf", "it is a 7-Zip archive; unpack it"),
    (b"Rar!\x1a", "it is a RAR archive; unpack it"),
    (b"\xfd7zXZ", "it is packed with xz; unpack it"),
    (b"BZh91AY", "it is packed with bzip2; unpack it"),
    (b"\x89HDF", "it is an HDF5 file; save it as Parquet or CSV"),
    (b"PK\x05\x06", "it is an empty ZIP archive"),
];

/// One table's file, open and not yet read.
pub(crate) struct Source {
    /// `ARCHIVE#NAME` for a file in an archive.
    pub path: PathBuf,
    format: Format,
}

enum Format {
    /// Delimited or JSON, and unpacked if it was packed.
    Text(ReadAhead),
    Feather(File),
    Parquet(File),
    Workbook {
        file: File,
        kind: excel::Kind,
        sheet: Option<String>,
    },
}

enum Opened {
    One(Format),
    Archive(Archive),
}

impl Source {
    /// Gives `read` each of `paths`, and in place of an archive each file in it.
    pub fn each(paths: &[PathBuf], mut read: impl FnMut(Source) -> Result<(), FileError>) -> Result<(), FileError> {
        for path in paths {
            match Opened::at(path)? {
                Opened::One(format) => read(Source { path: path.clone(), format })?,
                Opened::Archive(mut archive) => {
                    for name in archive.names().to_vec() {
                        read(Source::in_archive(path, &mut archive, &name)?)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// The file, or an archive's one file.
    pub fn only(path: &Path) -> Result<Source, FileError> {
        match Opened::at(path)? {
            Opened::One(format) => Ok(Source { path: path.to_owned(), format }),
            Opened::Archive(mut archive) => match archive.names().to_vec().as_slice() {
                [name] => Source::in_archive(path, &mut archive, name),
                several => Err(FileError::new(path, None, Fault::choose_among("files", several))),
            },
        }
    }

    fn in_archive(path: &Path, archive: &mut Archive, name: &str) -> Result<Source, FileError> {
        let path = PathBuf::from(format!("{}#{name}", split_part(path).0.display()));
        match archive.unpack(name).and_then(|file| Opened::new(file, None)) {
            Ok(Opened::One(format)) => Ok(Source { path, format }),
            Ok(Opened::Archive(_)) => Err(FileError::new(&path, None, "it is an archive in an archive; unpack it")),
            Err(fault) => Err(FileError::new(&path, None, fault)),
        }
    }

    /// The text, if it is text and `is_wanted` says so of its start.
    pub fn text_if(&mut self, is_wanted: fn(&[u8]) -> bool) -> Result<Option<impl BufRead>, FileError> {
        let Format::Text(text) = &mut self.format else { return Ok(None) };
        let start = text.fill_buf().map_err(|error| FileError::unreadable(&self.path, Some(1), error))?;
        Ok(is_wanted(start).then_some(text))
    }

    /// The table has at least `columns` columns, which is how a text's separator and a workbook's sheet are found.
    pub fn into_table(mut self, columns: usize) -> Result<Table, FileError> {
        let is_json = self.text_if(json::starts)?.is_some();
        let path = &self.path;
        let decoded = match self.format {
            Format::Text(text) if is_json => Decoded::start(path, Place::Item, |sink| json::decode(text, sink)),
            Format::Text(text) => return Ok(Table::new(path, Delimited::new(path, text, columns)?)),
            Format::Feather(file) => Decoded::start(path, Place::Row, |sink| feather::decode(file, sink)),
            Format::Parquet(file) => Decoded::start(path, Place::Row, |sink| parquet::decode(file, sink)),
            Format::Workbook { file, kind, sheet } => Decoded::start(path, Place::Row, move |sink| {
                excel::Workbook::open(file, kind)?.decode(sheet, columns, sink)
            }),
        };
        Ok(Table::new(path, decoded?))
    }
}

impl Opened {
    fn at(path: &Path) -> Result<Opened, FileError> {
        let (whole, part) = split_part(path);
        Opened::new(crate::open(whole)?, part).map_err(|fault| FileError::new(path, None, fault))
    }

    /// `part` names a sheet, or a file in an archive.
    fn new(file: File, part: Option<&str>) -> Result<Opened, Fault> {
        let mut file = BufReader::with_capacity(1 << 16, file);
        let start = Vec::from_iter(file.fill_buf()?.iter().copied().take(8));
        if let Some((_, advice)) = NOT_READ.iter().find(|(magic, _)| start.starts_with(magic)) {
            return Err(Fault::Refused((*advice).to_owned()));
        }
        let workbook = |file, kind| Format::Workbook { file, kind, sheet: part.map(str::to_owned) };
        let format = if start.starts_with(ZIP) {
            let archive = Archive::new(file.into_inner())?;
            if !archive.is_workbook()? {
                return archive.narrowed_to(part).map(Opened::Archive);
            }
            workbook(archive.into_file(), excel::Kind::Xlsx)
        } else if start.starts_with(excel::XLS_MAGIC) {
            workbook(file.into_inner(), excel::Kind::Xls)
        } else if part.is_some() {
            return Err(Fault::Refused("only a ZIP archive or a workbook has parts to name after `#`".into()));
        } else if start.starts_with(feather::MAGIC) {
            Format::Feather(file.into_inner())
        } else if start.starts_with(parquet::MAGIC) {
            Format::Parquet(file.into_inner())
        } else if start.starts_with(GZIP) {
            Format::Text(ReadAhead::new(as_text(MultiGzDecoder::new(file)))?)
        } else if start.starts_with(ZSTANDARD) {
            Format::Text(ReadAhead::new(as_text(zstd::Decoder::with_buffer(file)?))?)
        } else {
            Format::Text(ReadAhead::new(as_text(file))?)
        };
        Ok(Opened::One(format))
    }
}

/// `book.xlsx#Sheet 2` as the file and its part, unless a file has that whole name.
fn split_part(path: &Path) -> (&Path, Option<&str>) {
    let text = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    let mut splits = text.match_indices('#').map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
    splits.find(|(whole, _)| whole.is_file()).unwrap_or((path, None))
}
