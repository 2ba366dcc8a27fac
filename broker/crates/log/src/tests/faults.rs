//! Disk failures and power cuts, for the thread that runs a test.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::set_len;
use crate::disk::Space;

thread_local! {
    static CHANGES: Cell<u64> = const { Cell::new(0) };
    static FAILING: RefCell<Range<u64>> = const { RefCell::new(0..0) };
    static FREE_BYTES: Cell<Option<u64>> = const { Cell::new(None) };
    static SYNCED: RefCell<Synced> = RefCell::default();
}

#[derive(Default)]
struct Synced {
    count: u64,
    contents: HashMap<PathBuf, Vec<u8>>,
    names: HashMap<PathBuf, HashSet<OsString>>,
    /// Files that were removed or replaced since their folder was last synced.
    unlinked: BTreeMap<PathBuf, Vec<u8>>,
}

pub fn before_change() -> io::Result<()> {
    let number = CHANGES.replace(CHANGES.get() + 1);
    if FAILING.with_borrow(|failing| failing.contains(&number)) {
        return Err(io::Error::other("injected failure"));
    }
    Ok(())
}

pub fn after_sync(path: &Path) {
    SYNCED.with_borrow_mut(|synced| {
        synced.count += 1;
        if let Ok(entries) = fs::read_dir(path) {
            let names = entries.map(|entry| entry.unwrap().file_name()).collect();
            synced.names.insert(path.to_owned(), names);
            synced.unlinked.retain(|unlinked, _| unlinked.parent() != Some(path));
        } else if let Ok(bytes) = fs::read(path) {
            synced.contents.insert(path.to_owned(), bytes);
        }
    });
}

pub fn before_unlink(path: &Path) {
    if let Ok(bytes) = fs::read(path) {
        SYNCED.with_borrow_mut(|synced| _ = synced.unlinked.entry(path.into()).or_insert(bytes));
    }
}

pub fn before_rename(from: &Path, to: &Path) {
    before_unlink(from);
    before_unlink(to);
    SYNCED.with_borrow_mut(|synced| {
        if let Some(bytes) = synced.contents.remove(from) {
            synced.contents.insert(to.to_owned(), bytes);
        }
    });
}

/// Runs `action`, failing those of its changes to the disk whose numbers are in `failing`.
/// Also says whether any failed.
pub fn inject<T>(failing: Range<u64>, action: impl FnOnce() -> T) -> (T, bool) {
    CHANGES.set(0);
    FAILING.set(failing);
    let outcome = action();
    (outcome, CHANGES.get() > FAILING.take().start)
}

/// Runs `action` as if a disk of 1 GiB had only this much free.
pub fn with_free_bytes<T>(free_bytes: u64, action: impl FnOnce() -> T) -> T {
    FREE_BYTES.set(Some(free_bytes));
    let outcome = action();
    FREE_BYTES.set(None);
    outcome
}

pub fn pretended_room() -> Option<Space> {
    FREE_BYTES.get().map(|free_bytes| Space { free_bytes, total_bytes: 1 << 30 })
}

pub fn count_changes(action: impl FnOnce()) -> u64 {
    inject(0..0, action);
    CHANGES.get()
}

pub fn count_syncs(action: impl FnOnce()) -> u64 {
    let before = SYNCED.with_borrow(|synced| synced.count);
    action();
    SYNCED.with_borrow(|synced| synced.count) - before
}

fn random_numbers(mut seed: u64) -> impl FnMut() -> usize {
    move || {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize
    }
}

/// A power cut that also undoes, in no order, removals and renames that were never synced.
pub fn cut_power_out_of_order(folder: &Path, seed: u64) {
    let mut random = random_numbers(!seed);
    SYNCED.with_borrow_mut(|synced| {
        for (path, bytes) in std::mem::take(&mut synced.unlinked) {
            if path.parent() == Some(folder) && random().is_multiple_of(2) {
                fs::write(&path, &bytes).unwrap();
                synced.contents.insert(path, bytes);
            }
        }
    });
    cut_power(folder, seed);
}

/// Loses, as `seed` decides, names and bytes in a folder that were never synced.
pub fn cut_power(folder: &Path, seed: u64) {
    let mut random = random_numbers(seed);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()).collect();
    paths.sort();
    SYNCED.with_borrow(|synced| {
        let is_listed = |path: &Path| {
            let names = synced.names.get(path.parent().unwrap());
            names.is_some_and(|names| names.contains(path.file_name().unwrap()))
        };
        if !is_listed(folder) && random().is_multiple_of(4) {
            return fs::remove_dir_all(folder).unwrap();
        }
        for path in paths {
            let bytes = fs::read(&path).unwrap();
            let as_synced = synced.contents.get(&path).into_iter().flatten();
            let durable = as_synced.zip(&bytes).take_while(|(then, now)| then == now).count();
            match random() % 5 {
                0 if !is_listed(&path) => fs::remove_file(&path).unwrap(),
                1 => set_len(&path, durable),
                2 => set_len(&path, durable + random() % (bytes.len() - durable + 1)),
                // The length reached the disk, and the data did not.
                3 => [durable, bytes.len()].into_iter().for_each(|len| set_len(&path, len)),
                _ => {}
            }
        }
    });
}
