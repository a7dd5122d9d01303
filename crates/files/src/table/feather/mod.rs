//! Feather, which is Arrow's IPC file format, as rows of text. The column names are the first row.
//!
//! Every length in the file is checked before it is used, and nothing is allocated on the file's word alone.

mod columns;

use std::{
    fs::File,
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    vec,
};

use polars_arrow_format::ipc::{
    Block, BufferRef, CompressionType, Endianness, FooterRef, MessageHeaderRef, MessageRef, RecordBatchRef,
    planus::{self, ReadAsRoot},
};

use self::columns::{Column, Kind};
use super::{Container, MAX_LINE_BYTES, MAX_LINES, MAX_UNPACKED_BYTES, Place, Row};
use crate::FileError;

pub(crate) const MAGIC: &[u8] = b"ARROW1";
/// The file ends with the footer's length and the magic.
const TAIL_BYTES: u64 = 10;
const MAX_FOOTER_BYTES: u64 = 16 << 20;
const MAX_COLUMNS: usize = 1_000;
/// It comes before a message's length, in all but the oldest files.
const CONTINUATION: [u8; 4] = [0xff; 4];
/// In place of a buffer's unpacked length, where packing did not pay.
const NOT_PACKED: i64 = -1;

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("the file is cut off; download or copy it again")]
    CutOff,
    #[error("this Feather file is damaged; download or save it again")]
    Damaged,
    #[error("the file is larger than 2 GiB unpacked; split it")]
    TooLarge,
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("cannot read it: {0}")]
    Io(#[from] io::Error),
}

impl From<planus::Error> for Fault {
    fn from(_: planus::Error) -> Fault {
        Fault::Damaged
    }
}

pub(crate) struct Feather {
    path: PathBuf,
    file: File,
    header: Option<Row>,
    kinds: Vec<Kind>,
    /// Where the batches of rows are that have not been read.
    blocks: vec::IntoIter<Block>,
    batch: Batch,
    rows_read: u32,
    room: Room,
}

/// The rows that are unpacked at one time.
#[derive(Default)]
struct Batch {
    columns: Vec<Column>,
    rows: usize,
    next_row: usize,
}

/// How many more bytes may be read, unpacked or written as text.
struct Room(u64);

impl Room {
    fn take(&mut self, bytes: u64) -> Result<(), Fault> {
        self.0 = self.0.checked_sub(bytes).ok_or(Fault::TooLarge)?;
        Ok(())
    }
}

impl Feather {
    pub fn new(path: &Path, file: File) -> Result<Feather, FileError> {
        Feather::open(path, file).map_err(|fault| FileError::new(path, None, fault))
    }

    fn open(path: &Path, mut file: File) -> Result<Feather, Fault> {
        let footer = read_footer(&mut file)?;
        let footer = FooterRef::read_as_root(&footer)?;
        let schema = footer.schema()?.ok_or(Fault::Damaged)?;
        let fields = schema.fields()?.ok_or(Fault::Damaged)?;
        if schema.endianness()? != Endianness::Little {
            return Err(Fault::Unsupported("it is big-endian; save it as CSV"));
        }
        if fields.len() > MAX_COLUMNS {
            return Err(Fault::Unsupported("it has more than 1,000 columns"));
        }
        let mut names = Vec::new();
        let mut kinds = Vec::new();
        for field in fields {
            let field = field?;
            names.push(field.name()?.unwrap_or_default());
            kinds.push(Kind::of(field)?);
        }
        if names.iter().map(|name| name.len() as u64).sum::<u64>() > MAX_LINE_BYTES {
            return Err(Fault::Unsupported("its column names are longer than 64 KiB"));
        }
        let blocks = Vec::from_iter(footer.record_batches()?.into_iter().flatten().map(Block::from));
        Ok(Feather {
            path: path.to_owned(),
            file,
            header: Some(Row::of(names.into_iter())),
            kinds,
            blocks: blocks.into_iter(),
            batch: Batch::default(),
            rows_read: 0,
            room: Room(MAX_UNPACKED_BYTES),
        })
    }

    fn read_row(&mut self, row: &mut Row) -> Result<bool, Fault> {
        while self.batch.next_row == self.batch.rows {
            let Some(block) = self.blocks.next() else { return Ok(false) };
            self.batch = self.read_batch(&block)?;
        }
        if self.rows_read == MAX_LINES {
            return Err(Fault::Unsupported("the file has more than 10 million rows; split it"));
        }
        self.rows_read += 1;
        row.line = self.rows_read;
        row.text.clear();
        row.spans.clear();
        for (kind, column) in self.kinds.iter().zip(&self.batch.columns) {
            let start = row.text.len();
            column.write(kind, self.batch.next_row, &mut row.text).ok_or(Fault::Damaged)?;
            row.spans.push(start..row.text.len());
            if row.text.len() as u64 > MAX_LINE_BYTES {
                return Err(Fault::Unsupported("a row is longer than 64 KiB"));
            }
        }
        self.batch.next_row += 1;
        self.room.take((row.text.len() + row.len()) as u64)?;
        Ok(true)
    }

    fn read_batch(&mut self, block: &Block) -> Result<Batch, Fault> {
        let offset = size(block.offset)?;
        let head_length = size(block.meta_data_length.into())?;
        let body_length = size(block.body_length)?;
        self.room.take(head_length + body_length)?;
        let head = read_at(&mut self.file, offset, head_length)?;
        let body = read_at(&mut self.file, offset + head_length, body_length)?;
        // The message's own length is skipped, since the block has given it.
        let message = head.strip_prefix(&CONTINUATION).unwrap_or(&head).get(4..).ok_or(Fault::Damaged)?;
        match MessageRef::read_as_root(message)?.header()? {
            Some(MessageHeaderRef::RecordBatch(batch)) => self.unpack(batch, &body),
            _ => Err(Fault::Damaged),
        }
    }

    fn unpack(&mut self, batch: RecordBatchRef, body: &[u8]) -> Result<Batch, Fault> {
        let codec = batch.compression()?.map(|compression| compression.codec()).transpose()?;
        let mut buffers = batch.buffers()?.into_iter().flatten();
        let mut view_buffers = batch.variadic_buffer_counts()?.into_iter().flatten();
        let mut columns = Vec::new();
        for kind in &self.kinds {
            let extra = if matches!(kind, Kind::View) { view_buffers.next().ok_or(Fault::Damaged)? } else { 0 };
            let mut own = Vec::new();
            for _ in 0..kind.buffers() + size(extra)? {
                let buffer = buffers.next().ok_or(Fault::Damaged)?;
                own.push(unpacked(part_of(body, buffer)?, codec, &mut self.room)?);
            }
            columns.push(Column::new(own));
        }
        let rows = usize::try_from(batch.length()?).map_err(|_| Fault::Damaged)?;
        Ok(Batch { columns, rows, next_row: 0 })
    }
}

impl Container for Feather {
    fn read(&mut self, row: &mut Row) -> Result<bool, FileError> {
        if let Some(header) = self.header.take() {
            *row = header;
            return Ok(true);
        }
        self.read_row(row).map_err(|fault| FileError::new(&self.path, None, fault))
    }

    fn place(&self) -> Place {
        Place::Row
    }
}

fn read_footer(file: &mut File) -> Result<Vec<u8>, Fault> {
    let tail_at = file.seek(SeekFrom::End(0))?.checked_sub(TAIL_BYTES).ok_or(Fault::CutOff)?;
    let tail = read_at(file, tail_at, TAIL_BYTES)?;
    let (length, _) = tail.split_first_chunk().filter(|(_, rest)| *rest == MAGIC).ok_or(Fault::CutOff)?;
    let length = u64::from(u32::from_le_bytes(*length));
    if length > MAX_FOOTER_BYTES.min(tail_at) {
        return Err(Fault::Damaged);
    }
    read_at(file, tail_at - length, length)
}

fn read_at(file: &mut File, offset: u64, length: u64) -> Result<Vec<u8>, Fault> {
    file.seek(SeekFrom::Start(offset)).map_err(|_| Fault::Damaged)?;
    let mut bytes = Vec::new();
    file.take(length).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == length { Ok(bytes) } else { Err(Fault::Damaged) }
}

fn part_of<'a>(body: &'a [u8], buffer: BufferRef) -> Result<&'a [u8], Fault> {
    let offset = usize::try_from(buffer.offset()).map_err(|_| Fault::Damaged)?;
    let length = usize::try_from(buffer.length()).map_err(|_| Fault::Damaged)?;
    body.get(offset..).and_then(|rest| rest.get(..length)).ok_or(Fault::Damaged)
}

/// A packed buffer begins with its unpacked length.
fn unpacked(buffer: &[u8], codec: Option<CompressionType>, room: &mut Room) -> Result<Vec<u8>, Fault> {
    room.take(buffer.len() as u64)?;
    let Some(codec) = codec.filter(|_| !buffer.is_empty()) else { return Ok(buffer.to_vec()) };
    let (length, packed) = buffer.split_first_chunk().ok_or(Fault::Damaged)?;
    let length = match i64::from_le_bytes(*length) {
        NOT_PACKED => return Ok(packed.to_vec()),
        0 => return Ok(Vec::new()),
        length => size(length)?,
    };
    room.take(length)?;
    let decoder: Box<dyn Read> = match codec {
        CompressionType::Lz4Frame => Box::new(lz4_flex::frame::FrameDecoder::new(packed)),
        CompressionType::Zstd => Box::new(ruzstd::decoding::StreamingDecoder::new(packed).map_err(|_| Fault::Damaged)?),
    };
    let mut bytes = Vec::new();
    match decoder.take(length + 1).read_to_end(&mut bytes) {
        Ok(read) if read as u64 == length => Ok(bytes),
        _ => Err(Fault::Damaged),
    }
}

fn size(number: i64) -> Result<u64, Fault> {
    u64::try_from(number).map_err(|_| Fault::Damaged)
}
