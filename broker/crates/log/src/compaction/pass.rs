//! The reading and writing of one pass, all outside the log's lock.

use std::ops::ControlFlow;

use klamm_wire::Offset;
use klamm_wire::batch::{Batch, BatchHeader};
use parking_lot::MutexGuard;

use super::aborts::Aborts;
use super::key_map::KeyMap;
use super::progress::{self, CompactionProgress};
use super::sieve::{Sieve, Sifted};
use super::{Compacted, CompactionHost, Output, merge};
use crate::error::{LogError, Result};
use crate::folder::{self, Durable};
use crate::log::{Group, Plan, Source};
use crate::scan::Scanner;
use crate::snapshot::Snapshot;
use crate::{Log, disk};

/// After this many bytes a pass lets its host pace it, and looks whether it is still wanted.
const STEP_BYTES: u64 = 64 << 10;

/// Beside its keys a pass holds a batch, windows for reading and writing, and a segment's index.
const WORKING_BYTES: usize = 2 << 20;

/// A buffer pays for the working memory too, unless that would be much of it.
fn table_bytes(buffer_bytes: usize) -> usize {
    if buffer_bytes >= 8 * WORKING_BYTES { buffer_bytes - WORKING_BYTES } else { buffer_bytes }
}

/// Why a pass ends early.
pub enum Halt {
    Unwanted,
    Failed(LogError),
}

impl From<LogError> for Halt {
    fn from(error: LogError) -> Self {
        Self::Failed(error)
    }
}

/// What became of a group of segments.
enum Outcome {
    Done {
        size_bytes: u64,
    },
    /// Retention came in between, so the segments must be grouped again.
    Overtaken,
}

pub struct Pass<'a, H> {
    host: &'a mut H,
    plan: &'a Plan,
    unpaced_bytes: u64,
}

impl<'a, H: CompactionHost> Pass<'a, H> {
    pub fn new(host: &'a mut H, plan: &'a Plan) -> Self {
        Self { host, plan, unpaced_bytes: 0 }
    }

    pub fn run(&mut self, buffer_bytes: usize) -> Result<Compacted, Halt> {
        let plan = self.plan;
        let mut newest = KeyMap::new(plan.most_keys, table_bytes(buffer_bytes));
        let until = self.map_keys(&mut newest)?;
        let mut compacted = Compacted { until, keys: newest.keys(), ..Compacted::default() };
        let mut sieve = Sieve::new(plan, newest, until);

        self.prepare_folder()?;
        let mut next = Offset(0);
        while let Some(group) = self.locked(|log| Ok(log.group_from(next, until)))? {
            // A replay from the group's snapshot must find the markers of what was open then.
            let opening = Snapshot::read(&plan.folder.file(group.base, folder::SNAPSHOT))?;
            sieve
                .unended
                .extend(opening.iter().flat_map(|it| it.history.producers.in_transaction()));
            let unended = sieve.unended.clone();
            match self.clean(&group, &mut sieve)? {
                Outcome::Done { size_bytes } => {
                    compacted.bytes_before += group.size_bytes;
                    compacted.bytes_after += size_bytes;
                    next = group.end;
                }
                Outcome::Overtaken => sieve.unended = unended,
            }
        }

        let last_horizon_ms = sieve.last_horizon_ms;
        drop(sieve);
        self.host.pace(std::mem::take(&mut self.unpaced_bytes));
        let progress = CompactionProgress { first_dirty: until, goal: plan.goal, last_horizon_ms };
        progress.write(&plan.folder, &mut *self.durable()?)?;
        self.locked(|log| {
            log.note_compacted(progress);
            Ok(compacted)
        })
    }

    /// Returns the first offset that is not in the map.
    fn map_keys(&mut self, newest: &mut KeyMap) -> Result<Offset, Halt> {
        let Plan { first_dirty, until, .. } = *self.plan;
        let mut next = first_dirty;
        while next < until
            && let Some(source) = self.locked(|log| log.open_source(next))?
            && source.base < until
        {
            let (mut scanner, mut aborts) = (source.scan(), None);
            while let Some(header) = scanner.peek()? {
                // A control record's key is no user's key.
                if header.next_offset() > first_dirty
                    && !header.is_control()
                    && !self.is_aborted(&header, &source, &mut aborts)?
                {
                    let mut left_out = None;
                    let visited = scanner.batch(header)?.for_each_record(|record| {
                        let key = record.key.filter(|_| record.offset >= first_dirty);
                        if key.is_none_or(|key| newest.insert(key, record.offset)) {
                            return ControlFlow::Continue(());
                        }
                        left_out = Some(record.offset);
                        ControlFlow::Break(())
                    });
                    visited.map_err(|error| scanner.damage(error))?;
                    if let Some(offset) = left_out {
                        return Ok(offset.min(source.end));
                    }
                    self.spend(header.size_bytes())?;
                }
                scanner.skip(&header);
            }
            source.check_end(&scanner)?;
            next = source.end;
        }
        Ok(until)
    }

    /// What this changes becomes durable with the first merge's marker.
    fn prepare_folder(&mut self) -> Result<(), Halt> {
        let (folder, mut durable) = (&self.plan.folder, self.durable()?);
        merge::settle(folder, &mut durable)?;
        progress::allow_gaps(folder, &mut durable)?;
        // It names a position in a file that is about to change.
        let tail = folder.path.join(folder::TAIL_SNAPSHOT);
        if Snapshot::read(&tail)?.is_some_and(|tail| tail.point.segment < self.plan.until) {
            disk::remove(&tail)?;
        }
        Ok(())
    }

    /// Rewrites the group as one segment. A lone segment is left alone unless something changes.
    fn clean(&mut self, group: &Group, sieve: &mut Sieve) -> Result<Outcome, Halt> {
        let mut output = None;
        let mut next = group.base;
        loop {
            let source = self.locked(|log| log.open_source(next))?;
            let Some(source) = source.filter(|source| source.base == next) else {
                return Ok(Outcome::Overtaken);
            };
            if output.is_none() && source.end < group.end {
                output = Some(self.start_output(&source, 0)?);
            }
            self.sift(&source, group.end, sieve, &mut output)?;
            next = source.end;
            if next >= group.end {
                let Some(mut output) = output else {
                    return Ok(Outcome::Done { size_bytes: group.size_bytes });
                };
                output.finish(source.modified()?)?;
                return self.swap_in(&output);
            }
        }
    }

    fn sift(
        &mut self,
        source: &Source,
        group_end: Offset,
        sieve: &mut Sieve,
        output: &mut Option<Output>,
    ) -> Result<(), Halt> {
        let mut scanner = source.scan();
        let (mut position, mut aborts) = (0, None);
        while let Some(batch) = self.read(&mut scanner)? {
            let is_aborted = self.is_aborted(&batch.header, source, &mut aborts)?;
            let sifted = sieve.sift(&batch, is_aborted, group_end);
            let sifted = sifted.map_err(|error| scanner.damage(error))?;
            if output.is_none() && !matches!(sifted, Sifted::Same) {
                *output = Some(self.start_output(source, position)?);
            }
            match (output.as_mut(), &sifted) {
                (Some(output), Sifted::Same) => self.write(output, &batch)?,
                (Some(output), Sifted::Changed(changed)) => self.write(output, changed)?,
                (None, _) | (_, Sifted::Gone) => {}
            }
            scanner.skip(&batch.header);
            position = scanner.mark().position;
        }
        Ok(source.check_end(&scanner)?)
    }

    /// Looks up the source's `aborts` at its first transactional batch.
    fn is_aborted(
        &mut self,
        header: &BatchHeader,
        source: &Source,
        aborts: &mut Option<Aborts>,
    ) -> Result<bool, Halt> {
        if header.is_transactional() && aborts.is_none() {
            let aborted = self.locked(|log| log.aborted_between(source.base, source.end))?;
            *aborts = Some(Aborts::new(aborted));
        }
        Ok(header.is_transactional() && aborts.as_ref().is_some_and(|it| it.cover(header)))
    }

    /// A replacement for `source` that starts with the same `same_bytes`.
    fn start_output(&mut self, source: &Source, same_bytes: u64) -> Result<Output, Halt> {
        let Plan { folder, index_interval_bytes, .. } = self.plan;
        let undeleted = self.durable()?;
        let mut output = Output::create(folder, source.base, *index_interval_bytes)?;
        drop(undeleted);
        let mut scanner = source.scan();
        while scanner.mark().position < same_bytes
            && let Some(batch) = self.read(&mut scanner)?
        {
            self.write(&mut output, &batch)?;
            scanner.skip(&batch.header);
        }
        Ok(output)
    }

    fn swap_in(&mut self, output: &Output) -> Result<Outcome, Halt> {
        let (folder, base, end) = (&self.plan.folder, output.base(), output.end());
        // Held open, so that its blocks are not freed under the log's lock.
        let _replaced = self.locked(|log| log.open_source(base))?;
        merge::begin(folder, &mut *self.durable()?, base, end.offset)?;
        let swapped = self.locked(|log| log.swap_in(output));
        merge::settle(folder, &mut *self.durable()?)?;
        Ok(if swapped? { Outcome::Done { size_bytes: end.position } } else { Outcome::Overtaken })
    }

    fn read(&mut self, scanner: &mut Scanner) -> Result<Option<Batch>, Halt> {
        let Some(header) = scanner.peek()? else { return Ok(None) };
        self.spend(header.size_bytes())?;
        Ok(Some(scanner.batch(header)?))
    }

    fn write(&mut self, output: &mut Output, batch: &Batch) -> Result<(), Halt> {
        output.push(batch)?;
        self.spend(batch.header.size_bytes())
    }

    fn spend(&mut self, bytes: usize) -> Result<(), Halt> {
        self.unpaced_bytes += bytes as u64;
        if self.unpaced_bytes < STEP_BYTES {
            return Ok(());
        }
        self.host.pace(std::mem::take(&mut self.unpaced_bytes));
        self.check_wanted()
    }

    pub fn check_wanted(&mut self) -> Result<(), Halt> {
        self.locked(|_| Ok(()))
    }

    fn locked<T>(&mut self, action: impl FnOnce(&mut Log) -> Result<T>) -> Result<T, Halt> {
        let plan = self.plan;
        let done = self.host.with_log(|log| log.still_wants(plan).then(|| action(log)));
        Ok(done.flatten().ok_or(Halt::Unwanted)??)
    }

    /// Keeps truncation and deletion away from the folder. They hold the log's lock when they wait
    /// for this one, so it must be given up before the next [`locked`](Self::locked).
    fn durable(&self) -> Result<MutexGuard<'a, Durable>, Halt> {
        let plan = self.plan;
        let durable = plan.folder.durable();
        let is_current = durable.generation == plan.generation;
        if is_current && plan.folder.check_usable().is_ok() {
            Ok(durable)
        } else {
            Err(Halt::Unwanted)
        }
    }
}
