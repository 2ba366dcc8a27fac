//! The file system calls that storage is built from, with errors that name the path.

use std::fs::{self, File};
use std::io::{self, IoSlice, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::fs::StatVfs;

use crate::error::{Context, Result};

/// Ends the name of a file that is still being written.
pub const TEMPORARY_SUFFIX: &str = ".tmp";

/// The file's contents, or `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    if_found(fs::read(path)).context("read", path)
}

/// The names in a directory, which need not exist. Names that are not UTF-8 are never ours.
pub fn list(dir: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in if_found(fs::read_dir(dir)).context("list", dir)?.into_iter().flatten() {
        names.extend(entry.context("list", dir)?.file_name().into_string());
    }
    Ok(names)
}

pub fn exists(path: &Path) -> Result<bool> {
    path.try_exists().context("look for", path)
}

pub fn size_bytes(path: &Path) -> Result<u64> {
    Ok(fs::metadata(path).context("inspect", path)?.len())
}

/// The size of a file system.
#[derive(Clone, Copy, Debug)]
pub struct Space {
    pub total_bytes: u64,
    pub free_bytes: u64,
}

impl Space {
    /// `None` on a file system that states no size.
    pub(crate) fn of(disk: StatVfs) -> Option<Self> {
        let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
        let space = Self { total_bytes: bytes(disk.f_blocks), free_bytes: bytes(disk.f_bavail) };
        (space.total_bytes > 0).then_some(space)
    }
}

/// The room on the disk that holds `file`.
pub fn room(file: &File) -> io::Result<Option<Space>> {
    let room = Space::of(rustix::fs::fstatvfs(file)?);
    #[cfg(test)]
    let room = crate::tests::faults::pretended_room().or(room);
    Ok(room)
}

pub fn open(path: &Path) -> Result<File> {
    File::options().read(true).write(true).open(path).context("open", path)
}

pub fn create_dir(path: &Path) -> Result<()> {
    change(|| fs::create_dir_all(path)).context("create", path)
}

/// Creates a file that must not exist yet.
pub fn create(path: &Path) -> Result<File> {
    change(|| File::create_new(path)).context("create", path)
}

/// Creates an empty file, unless there is a file already.
pub fn touch(path: &Path) -> Result<()> {
    change(|| File::options().create(true).append(true).open(path))
        .map(drop)
        .context("create", path)
}

/// Puts a new file, with a new inode, in the place of any old one. A power cut may leave it torn.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let (temporary, _) = write_temporary(path, contents)?;
    rename(&temporary, path)
}

/// Like [`replace`], but never torn. It is durable once the caller has synced the directory.
pub fn replace_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let (temporary, file) = write_temporary(path, contents)?;
    sync(&file, &temporary)?;
    rename(&temporary, path)
}

/// Like [`replace_whole`], with a copy of the file's own first `bytes`.
pub fn replace_by_start(path: &Path, bytes: u64) -> Result<()> {
    let mut start = open_read_only(path)?.take(bytes);
    let (temporary, mut file) = write_temporary(path, &[])?;
    let copied = change(|| io::copy(&mut start, &mut file)).context("write", &temporary);
    copied.and_then(|_| sync(&file, &temporary)).inspect_err(|_| _ = remove(&temporary))?;
    rename(&temporary, path)
}

fn write_temporary(path: &Path, contents: &[u8]) -> Result<(PathBuf, File)> {
    let mut temporary = path.to_owned();
    temporary.as_mut_os_string().push(TEMPORARY_SUFFIX);
    let mut file = change(|| File::create(&temporary)).context("create", &temporary)?;
    change(|| file.write_all(contents)).context("write", &temporary)?;
    Ok((temporary, file))
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    let renamed = change(|| {
        #[cfg(test)]
        crate::tests::faults::before_rename(from, to);
        fs::rename(from, to)
    });
    renamed.context("rename", from)
}

/// Removes a file, and says whether there was one.
pub fn remove(path: &Path) -> Result<bool> {
    let removed = change(|| {
        #[cfg(test)]
        crate::tests::faults::before_unlink(path);
        if_found(fs::remove_file(path))
    });
    Ok(removed.context("remove", path)?.is_some())
}

/// Removes a file or a whole directory, if it is still there.
pub fn remove_tree(path: &Path) -> Result<()> {
    let removed = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    if_found(removed).map(drop).context("remove", path)
}

pub fn set_len(file: &File, len: u64) -> io::Result<()> {
    change(|| file.set_len(len))
}

/// Writes `head` and then `body`, in one call unless the kernel cuts it short.
pub fn write_at(file: &File, head: &[u8], body: &[u8], position: u64) -> io::Result<()> {
    let parts = [IoSlice::new(head), IoSlice::new(body)];
    let written = rustix::io::retry_on_intr(|| rustix::io::pwritev(file, &parts, position))?;
    change(|| {
        let rest_of_head = head.get(written..).unwrap_or_default();
        let rest_of_body = body.get(written.saturating_sub(head.len())..).unwrap_or_default();
        let position = position + written as u64;
        file.write_all_at(rest_of_head, position)?;
        file.write_all_at(rest_of_body, position + rest_of_head.len() as u64)
    })
}

/// Opens a file or a directory in order to [`sync`] it.
pub fn open_read_only(path: &Path) -> Result<File> {
    File::open(path).context("open", path)
}

pub fn sync(file: &File, path: &Path) -> Result<()> {
    sync_by(File::sync_all, file, path)
}

pub fn sync_data(file: &File, path: &Path) -> Result<()> {
    sync_by(File::sync_data, file, path)
}

fn sync_by(call: fn(&File) -> io::Result<()>, file: &File, path: &Path) -> Result<()> {
    change(|| call(file)).context("sync", path).inspect_err(|_| {
        // Linux keeps pages that it failed to write, marked clean. Without them, the next
        // recovery reads what the disk really holds.
        let _ = rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed);
    })?;
    #[cfg(test)]
    crate::tests::faults::after_sync(path);
    Ok(())
}

pub fn sync_path(path: &Path) -> Result<()> {
    sync(&open_read_only(path)?, path)
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

/// Every change to the disk passes through here, so that tests can fail each in turn.
fn change<T>(call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    #[cfg(test)]
    crate::tests::faults::before_change()?;
    call()
}
