//! Parquet.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
};

use arrow_array::RecordBatchReader;
use arrow_schema::DataType;
use parquet::{
    arrow::{
        ArrowStringType, ProjectionMask,
        arrow_reader::{ArrowReaderOptions, ParquetRecordBatchReaderBuilder},
    },
    basic::Compression,
    file::metadata::ParquetMetaData,
};

use super::{Fault, MAX_GROUP_BYTES, MAX_LINES, MAX_UNPACKED_BYTES, batches, decoded::Sink};

pub(super) const MAGIC: &[u8] = b"PAR1";
const MAX_FOOTER_BYTES: u32 = 16 << 20;

pub(super) fn decode(mut file: File, sink: &mut Sink) -> Result<(), Fault> {
    check_tail(&mut file)?;
    // As views, a text that many rows share is not copied for each.
    let options = ArrowReaderOptions::new().with_arrow_string_type(Some(ArrowStringType::Utf8View));
    let builder = ParquetRecordBatchReaderBuilder::try_new_with_options(file, options).map_err(Fault::damaged)?;
    check_claims(builder.metadata())?;
    let fields = builder.schema().fields().iter().enumerate();
    let bounded = fields.filter(|(_, field)| !is_unbounded(field.data_type())).map(|(index, _)| index);
    let columns = ProjectionMask::roots(builder.parquet_schema(), bounded);
    let reader = builder.with_projection(columns).build().map_err(Fault::damaged)?;
    batches::decode(&reader.schema(), reader, sink)
}

/// Lists and raw bytes are of no use to a reader, and can unpack to any size.
fn is_unbounded(kind: &DataType) -> bool {
    kind.is_nested() || matches!(kind, DataType::Binary | DataType::LargeBinary | DataType::FixedSizeBinary(_))
}

/// The file ends with the footer's length and the magic.
fn check_tail(file: &mut File) -> Result<(), Fault> {
    let mut tail = [0; 8];
    file.seek(SeekFrom::End(-8)).map_err(|_| Fault::CutOff)?;
    file.read_exact(&mut tail)?;
    let (length, _) = tail.split_first_chunk().filter(|(_, rest)| *rest == MAGIC).ok_or(Fault::CutOff)?;
    if u32::from_le_bytes(*length) > MAX_FOOTER_BYTES {
        return Err(Fault::Refused("its footer is larger than 16 MiB; save it in larger groups of rows".into()));
    }
    Ok(())
}

/// Refuses a file that is past a limit by its own word, before anything is unpacked.
fn check_claims(metadata: &ParquetMetaData) -> Result<(), Fault> {
    let mut rows = 0_u64;
    let mut bytes = 0_u64;
    for group in metadata.row_groups() {
        let mut group_bytes = 0_u64;
        for column in group.columns() {
            if matches!(column.compression(), Compression::BROTLI(_) | Compression::LZO) {
                return Err(Fault::Refused("it is packed with Brotli or LZO; save it with Snappy or Zstandard".into()));
            }
            let larger = column.uncompressed_size().max(column.compressed_size());
            group_bytes = group_bytes.saturating_add(larger.unsigned_abs());
        }
        rows = rows.saturating_add(group.num_rows().unsigned_abs());
        bytes = bytes.saturating_add(group_bytes);
        if rows.max(metadata.file_metadata().num_rows().unsigned_abs()) > MAX_LINES.into() {
            return Err(Fault::TooManyRows);
        }
        if bytes > MAX_UNPACKED_BYTES {
            return Err(Fault::TooLarge);
        }
        if group_bytes > MAX_GROUP_BYTES {
            return Err(Fault::GroupTooLarge);
        }
    }
    Ok(())
}
