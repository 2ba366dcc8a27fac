//! Record batches in format 2, which is the same on the wire and on disk.

mod builder;
mod compression;
mod error;
mod filter;
mod header;
mod lz4;
mod marker;
mod record;
mod snappy;
mod validate;

use std::ops::ControlFlow;

use bytes::Bytes;

pub use builder::BatchBuilder;
pub use compression::{Compression, MAX_DECOMPRESSED_BYTES};
pub use error::{BatchError, RefusedRecord};
pub use header::{BatchHeader, HEADER_BYTES, TimestampType};
pub use marker::Marker;
pub use record::Record;
pub use validate::{ProduceRules, validate_produced, validate_produced_within};

/// The header is apart from the body so that offsets and epochs are assigned without a copy.
/// The CRC covers neither `base_offset` nor `leader_epoch`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Batch {
    pub header: BatchHeader,
    /// What follows the header, compressed if the header says so.
    pub body: Bytes,
}

impl Batch {
    pub fn verify_crc(&self) -> Result<(), BatchError> {
        let (stored, computed) = (self.header.crc, self.header.compute_crc(&self.body));
        if stored == computed { Ok(()) } else { Err(BatchError::Crc { stored, computed }) }
    }

    /// Visits the records in order, until `visit` breaks. Does not check the CRC.
    pub fn for_each_record(
        &self,
        mut visit: impl FnMut(Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), BatchError> {
        self.header.compression().with_decompressed(&self.body, MAX_DECOMPRESSED_BYTES, |plain| {
            let mut records = record::Cursor::new(&self.header, plain);
            while let Some(record) = records.next_record()? {
                if visit(record).is_break() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Header and body, copied into one piece.
    pub fn to_bytes(&self) -> Bytes {
        [&self.header.to_bytes()[..], &self.body].concat().into()
    }

    /// Makes the length and the CRC true again after a change.
    fn seal(&mut self) {
        self.header.set_body_bytes(self.body.len());
        self.header.crc = self.header.compute_crc(&self.body);
    }
}

/// The batches in `bytes`, without copying them or checking their CRCs.
///
/// Ends after an error, and quietly at a partial batch, with which a fetch response may end.
pub fn split(mut bytes: Bytes) -> impl Iterator<Item = Result<Batch, BatchError>> {
    std::iter::from_fn(move || match take_batch(&mut bytes) {
        Ok(batch) => Some(Ok(batch)),
        Err(BatchError::Truncated) => None,
        Err(error) => {
            bytes.clear();
            Some(Err(error))
        }
    })
}

fn take_batch(bytes: &mut Bytes) -> Result<Batch, BatchError> {
    let header = BatchHeader::parse(bytes)?;
    if bytes.len() < header.size_bytes() {
        return Err(BatchError::Truncated);
    }
    let mut body = bytes.split_to(header.size_bytes());
    bytes::Buf::advance(&mut body, HEADER_BYTES);
    Ok(Batch { header, body })
}
