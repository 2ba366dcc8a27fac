//! The log's side of compaction: when it is due, and the brief steps that need the log's lock.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use klamm_wire::Offset;

use super::Log;
use crate::compaction::Output;
use crate::compaction::progress::CompactionProgress;
use crate::config::has_elapsed;
use crate::error::{Context, Result};
use crate::folder::Folder;
use crate::index::{self, Mark};
use crate::scan::Scanner;
use crate::segment::Segment;
use crate::{CompactionConfig, disk};

/// All that a pass needs to know of the log as a whole.
pub struct Plan {
    pub folder: Arc<Folder>,
    pub generation: u64,
    pub config: CompactionConfig,
    pub index_interval_bytes: usize,
    pub now_ms: i64,
    pub holds_tombstones: bool,
    pub first_dirty: Offset,
    /// The end of the last segment that may be compacted.
    pub until: Offset,
    pub goal: Offset,
    pub most_keys: u64,
    /// The batches that stay even when empty, by base offset and in order: those that producers
    /// may retry, their last markers, and each new leader's first. A new replica learns producers
    /// and epochs from the batches alone.
    pub pinned: Vec<Offset>,
}

/// Neighbouring segments that become one.
pub struct Group {
    pub base: Offset,
    pub end: Offset,
    pub size_bytes: u64,
}

/// A sealed segment, open for reading without the lock.
pub struct Source {
    pub base: Offset,
    pub end: Offset,
    file: Arc<File>,
    path: PathBuf,
    size_bytes: u64,
}

/// The segments that may be compacted now.
struct Survey {
    config: CompactionConfig,
    first_dirty: Offset,
    until: Offset,
    clean_bytes: u64,
    dirty_bytes: u64,
    /// A record in them has waited for `max.compaction.lag.ms`.
    is_overdue: bool,
}

impl Survey {
    fn dirty_ratio(&self) -> f64 {
        self.dirty_bytes as f64 / (self.clean_bytes + self.dirty_bytes).max(1) as f64
    }
}

impl Log {
    /// While set, passes drop no tombstone and no marker. A replica that has yet to copy one would
    /// otherwise keep the record that it deletes, or never learn how a transaction ended.
    pub fn hold_tombstones(&mut self, holds: bool) {
        self.holds_tombstones = holds;
    }

    /// `None` unless the log is due for compaction. The greater the number, the more urgent it is.
    /// What this reads from a segment it remembers, so asking an idle log again costs no I/O.
    pub fn compaction_urgency(&mut self, now_ms: i64) -> Result<Option<f64>> {
        let survey = self.survey_if_due(now_ms)?;
        Ok(survey.map(|survey| survey.dirty_ratio() + f64::from(u8::from(survey.is_overdue))))
    }

    /// Seals the active segment once its first record has waited for `max.compaction.lag.ms`, so
    /// that a log is compacted in time without another append. Returns whether it did.
    pub fn roll_for_compaction(&mut self, now_ms: i64) -> Result<bool> {
        self.folder.check_usable()?;
        let lag = self.config.compaction.and_then(|config| config.max_lag);
        let waited = lag.zip(self.history.segment_born_ms);
        let is_due = self.active.size_bytes() > 0
            && waited.is_some_and(|(lag, born_ms)| has_elapsed(lag, born_ms, now_ms));
        if is_due { self.roll().map(|()| true) } else { Ok(false) }
    }

    fn survey_if_due(&mut self, now_ms: i64) -> Result<Option<Survey>> {
        let Some(config) = self.config.compaction else { return Ok(None) };
        self.folder.check_usable()?;
        let survey = self.survey(config, now_ms)?;
        let is_unfinished = survey.dirty_bytes > 0 && survey.first_dirty < self.compacted.goal;
        let is_due = survey.dirty_ratio() > config.min_dirty_ratio
            || survey.is_overdue
            || is_unfinished
            || (!self.holds_tombstones
                && self.compacted.last_horizon_ms.is_some_and(|horizon_ms| horizon_ms <= now_ms));
        Ok(Some(survey).filter(|survey| is_due && survey.until >= survey.first_dirty))
    }

    fn survey(&mut self, config: CompactionConfig, now_ms: i64) -> Result<Survey> {
        let mut survey = Survey {
            config,
            first_dirty: self.compacted.first_dirty.max(self.first_base()),
            until: self.first_base(),
            clean_bytes: 0,
            dirty_bytes: 0,
            is_overdue: false,
        };
        // A record may replace others only once no new leader, power cut or abort can take it.
        let settled = self.last_stable_offset().min(self.progress.recovery_segment);
        let interval_bytes = self.config.index_interval_bytes;
        for segment in self.sealed.iter_mut().take_while(|it| it.end_offset() <= settled) {
            if segment.end_offset() <= survey.first_dirty {
                survey.clean_bytes += segment.size_bytes();
            } else {
                if !config.min_lag.is_zero()
                    && !has_elapsed(config.min_lag, segment.newest_ms(interval_bytes)?, now_ms)
                {
                    break;
                }
                if let Some(max_lag) = config.max_lag.filter(|_| !survey.is_overdue) {
                    survey.is_overdue = has_elapsed(max_lag, segment.born_ms()?, now_ms);
                }
                survey.dirty_bytes += segment.size_bytes();
            }
            survey.until = segment.end_offset();
        }
        Ok(survey)
    }

    pub(crate) fn plan_compaction(&mut self, now_ms: i64) -> Result<Option<Plan>> {
        let Some(survey) = self.survey_if_due(now_ms)? else { return Ok(None) };
        let Survey { config, first_dirty, until, dirty_bytes, .. } = survey;
        let pinned = self.history.producers.batch_offsets().chain(self.history.epochs.boundaries());
        let mut pinned: Vec<_> = pinned.filter(|&offset| offset < until).collect();
        pinned.sort_unstable();
        Ok(Some(Plan {
            folder: Arc::clone(&self.folder),
            generation: self.progress.generation,
            config,
            index_interval_bytes: self.config.index_interval_bytes,
            now_ms,
            holds_tombstones: self.holds_tombstones,
            first_dirty,
            until,
            goal: if first_dirty < self.compacted.goal { self.compacted.goal } else { until },
            // Offsets overstate the records of a log that was copied with gaps.
            most_keys: (until - first_dirty).unsigned_abs().min(dirty_bytes),
            pinned,
        }))
    }

    pub(crate) fn still_wants(&self, plan: &Plan) -> bool {
        Arc::ptr_eq(&self.folder, &plan.folder)
            && self.progress.generation == plan.generation
            && self.config.compaction == Some(plan.config)
            && self.folder.check_usable().is_ok()
    }

    /// The sealed segment that holds `offset`, or the first if retention has passed it.
    pub(crate) fn open_source(&self, offset: Offset) -> Result<Option<Source>> {
        let Some(segment) = self.sealed.get(self.segment_number(offset)) else { return Ok(None) };
        let (base, end, path) = (segment.base(), segment.end_offset(), segment.path());
        let file = Arc::new(disk::open_read_only(&path)?);
        Ok(Some(Source { base, end, file, path, size_bytes: segment.size_bytes() }))
    }

    /// The first segments from `offset` on that start below `until` and fit in one.
    pub(crate) fn group_from(&self, offset: Offset, until: Offset) -> Option<Group> {
        let indexable_bytes =
            index::covered_bytes(self.config.index_bytes, self.config.index_interval_bytes);
        // On a full disk the smallest steps are the likeliest to fit.
        let is_full = self.folder.directory.reserve.is_full();
        let most_bytes = if is_full { 0 } else { self.config.segment_bytes.min(indexable_bytes) };

        let segments = self.sealed[self.segment_number(offset)..].iter();
        let mut segments = segments.take_while(|segment| segment.base() < until);
        let first = segments.next()?;
        let mut group =
            Group { base: first.base(), end: first.end_offset(), size_bytes: first.size_bytes() };
        for segment in segments {
            if group.size_bytes + segment.size_bytes() > most_bytes {
                break;
            }
            group.size_bytes += segment.size_bytes();
            group.end = segment.end_offset();
        }
        Some(group)
    }

    /// Commits a merge. Returns false if retention has taken its first segment or called it off.
    pub(crate) fn swap_in(&mut self, output: &Output) -> Result<bool> {
        let (base, end) = (output.base(), output.end());
        let mut merge = self.folder.merge();
        let first = self.sealed.binary_search_by_key(&base, Segment::base);
        let (Some(merge), Ok(first)) = (merge.as_mut(), first) else { return Ok(false) };
        output.install()?;
        let replaced = first..self.segment_number(end.offset);
        for old in self.sealed.splice(replaced, [Segment::ending_at(&self.folder, base, end)]) {
            self.sealed_bytes -= old.size_bytes();
            merge.absorbed.extend(Some(old.base()).filter(|&old| old != base));
        }
        self.sealed_bytes += end.position;
        Ok(true)
    }

    pub(crate) fn note_compacted(&mut self, progress: CompactionProgress) {
        self.compacted = progress;
    }
}

impl Source {
    pub fn scan(&self) -> Scanner {
        let start = Mark::start_of(self.base);
        Scanner::new(Arc::clone(&self.file), self.path.clone(), start, self.size_bytes)
    }

    /// No CRC covers offsets, so a finished scan must have ended where the next segment starts.
    pub fn check_end(&self, scanner: &Scanner) -> Result<()> {
        match scanner.mark().offset {
            end if end == self.end => Ok(()),
            end => Err(scanner.damage(format_args!("it ends at offset {end}, not {}", self.end))),
        }
    }

    pub fn modified(&self) -> Result<SystemTime> {
        self.file.metadata().and_then(|file| file.modified()).context("inspect", &self.path)
    }
}
