//! Does to a dead broker's logs what a power failure may: drops what was never flushed.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use fastrand::Rng;

/// A snapshot's magic and format version.
const SNAPSHOT_HEADER: &[u8] = b"KLst\0\0\0\x02";
const TOPIC_ID_BYTES: usize = 16;

/// The base offset of a segment, and a position in it.
type Point = (u64, u64);

/// Returns how many bytes went. Most segments lose all that they may, and some are torn midway.
pub fn drop_unflushed(volume: &Path, random: &mut Rng) -> Result<u64> {
    let mut dropped = 0;
    for entry in fs::read_dir(volume)? {
        let folder = entry?.path();
        if !folder.join("topic.id").exists() {
            continue;
        }
        let (flushed_segment, flushed_bytes) = last_flush(&folder)?;
        for base in bases(&folder, ".log")?.into_iter().filter(|&base| base >= flushed_segment) {
            let file = File::options().write(true).open(folder.join(format!("{base:020}.log")))?;
            let size = file.metadata()?.len();
            let safe = if base == flushed_segment { flushed_bytes.min(size) } else { 0 };
            let kept = if random.u8(0..4) == 0 { random.u64(safe..=size) } else { safe };
            file.set_len(kept)?;
            dropped += size - kept;
        }
    }
    Ok(dropped)
}

/// A broker writes a `.state` file only when all before it is on disk.
fn last_flush(folder: &Path) -> Result<Point> {
    let opening = (bases(folder, ".state")?.into_iter().max().unwrap_or(0), 0);
    let path = folder.join("tail.state");
    match fs::read(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(opening),
        bytes => {
            let tail = point_in(&bytes?);
            Ok(opening.max(tail.with_context(|| format!("cannot read {}", path.display()))?))
        }
    }
}

fn point_in(snapshot: &[u8]) -> Option<Point> {
    let body = snapshot.strip_prefix(SNAPSHOT_HEADER)?.get(TOPIC_ID_BYTES..)?;
    let [segment, _offset, position] = *body.as_chunks().0.first_chunk()?;
    Some((u64::from_be_bytes(segment), u64::from_be_bytes(position)))
}

/// The offsets in the names of the files with this ending, in order.
pub fn bases(folder: &Path, ending: &str) -> Result<Vec<u64>> {
    let mut bases = Vec::new();
    for entry in fs::read_dir(folder)? {
        let name = entry?.file_name();
        bases.extend(name.to_str().and_then(|name| name.strip_suffix(ending)?.parse::<u64>().ok()));
    }
    bases.sort_unstable();
    Ok(bases)
}
