//! Feather, which is Arrow's IPC file format.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
};

use arrow_ipc::{Block, reader::FileReader, root_as_footer, root_as_message};

use super::{Fault, MAX_GROUP_BYTES, MAX_LINES, MAX_UNPACKED_BYTES, batches, decoded::Sink};

pub(super) const MAGIC: &[u8] = b"ARROW1";
/// The file ends with the footer's length and the magic.
const TAIL_BYTES: u64 = 10;
/// Of the footer, and of the description that starts each block.
const MAX_DESCRIPTION_BYTES: u64 = 16 << 20;
/// It comes before a description's length, in all but the oldest files.
const CONTINUATION: [u8; 4] = [0xff; 4];
/// Counting this much for each buffer also bounds how many there are.
const LEAST_BUFFER_BYTES: u64 = 256;

pub(super) fn decode(mut file: File, sink: &mut Sink) -> Result<(), Fault> {
    check_claims(&mut file)?;
    let reader = FileReader::try_new_buffered(file, None).map_err(Fault::damaged)?;
    batches::decode(&reader.schema(), reader, sink)
}

/// What a block says that it holds.
struct Claim {
    rows: u64,
    /// Packed and unpacked together, since both are in memory at once.
    bytes: u64,
}

/// The library unpacks as much as the file claims, so the claims are held to the limits first.
fn check_claims(file: &mut File) -> Result<(), Fault> {
    let footer = read_footer(file)?;
    let footer = root_as_footer(&footer).map_err(Fault::damaged)?;
    let mut dictionary_bytes = 0_u64;
    for block in footer.dictionaries().into_iter().flatten() {
        dictionary_bytes = dictionary_bytes.saturating_add(Claim::of(block, file)?.bytes);
        if dictionary_bytes > MAX_GROUP_BYTES {
            return Err(Fault::GroupTooLarge);
        }
    }
    let mut total = Claim { rows: 0, bytes: dictionary_bytes };
    for block in footer.recordBatches().into_iter().flatten() {
        let claim = Claim::of(block, file)?;
        total.rows += claim.rows;
        total.bytes = total.bytes.saturating_add(claim.bytes);
        if total.rows > MAX_LINES.into() {
            return Err(Fault::TooManyRows);
        }
        if total.bytes > MAX_UNPACKED_BYTES {
            return Err(Fault::TooLarge);
        }
        if dictionary_bytes + claim.bytes > MAX_GROUP_BYTES {
            return Err(Fault::GroupTooLarge);
        }
    }
    Ok(())
}

impl Claim {
    fn of(block: &Block, file: &mut File) -> Result<Claim, Fault> {
        let start = size(block.offset())?;
        let head = read_at(file, start, size(block.metaDataLength().into())?)?;
        let body_start = start + head.len() as u64;
        // The description's own length is skipped, since the block has given it.
        let description = head.strip_prefix(&CONTINUATION).unwrap_or(&head).get(4..).unwrap_or_default();
        let message = root_as_message(description).map_err(Fault::damaged)?;
        let batch = message.header_as_record_batch().or_else(|| message.header_as_dictionary_batch()?.data());
        let batch = batch.ok_or_else(|| Fault::damaged("a block has no rows"))?;

        let mut bytes = size(block.bodyLength())? + head.len() as u64;
        let packed = batch.buffers().filter(|_| batch.compression().is_some());
        for buffer in packed.into_iter().flatten().filter(|buffer| buffer.length() != 0) {
            // A packed buffer begins with its unpacked length, or with -1 where packing did not pay.
            let length = read_at(file, body_start.saturating_add(size(buffer.offset())?), 8)?;
            let length = length.first_chunk().map_or(0, |length| i64::from_le_bytes(*length));
            bytes = bytes.saturating_add(u64::try_from(length).unwrap_or(0).max(LEAST_BUFFER_BYTES));
        }
        Ok(Claim { rows: size(batch.length())?, bytes })
    }
}

fn read_footer(file: &mut File) -> Result<Vec<u8>, Fault> {
    let tail_at = file.seek(SeekFrom::End(0))?.checked_sub(TAIL_BYTES).ok_or(Fault::CutOff)?;
    let tail = read_at(file, tail_at, TAIL_BYTES)?;
    let (length, _) = tail.split_first_chunk().filter(|(_, rest)| *rest == MAGIC).ok_or(Fault::CutOff)?;
    let length = u64::from(u32::from_le_bytes(*length));
    read_at(file, tail_at.saturating_sub(length), length)
}

fn read_at(file: &mut File, offset: u64, length: u64) -> Result<Vec<u8>, Fault> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset)).map_err(Fault::damaged)?;
    file.take(length.min(MAX_DESCRIPTION_BYTES)).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == length { Ok(bytes) } else { Err(Fault::damaged("a length is too great")) }
}

fn size(number: i64) -> Result<u64, Fault> {
    u64::try_from(number).map_err(|_| Fault::damaged("a length is negative"))
}
