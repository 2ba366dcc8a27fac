//! A child process that ends with its owner, and what Linux says that it uses.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

use crate::wait;

/// The unit of the times in `/proc/PID/stat` (USER_HZ), which is part of Linux's ABI.
const CLOCK_TICK: Duration = Duration::from_millis(10);
const PAUSE_LIMIT: Duration = Duration::from_secs(30);
const LOG_TAIL_LINES: usize = 30;

pub struct Process {
    child: Child,
    log: PathBuf,
    pub started: Instant,
}

#[derive(Default)]
pub struct OpenFiles {
    pub sockets: usize,
    /// All other descriptors.
    pub files: usize,
}

impl Process {
    /// Starts `command` with all its output going to the end of `log`.
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        Self::spawn(command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file), log)
    }

    /// Starts `command` for a dialogue; only its errors go to `log`.
    pub fn start_piped(
        command: &mut Command,
        log: &Path,
    ) -> Result<(Self, ChildStdin, ChildStdout)> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(log)?);
        let mut process = Self::spawn(command, log)?;
        let pipes = process.child.stdin.take().zip(process.child.stdout.take());
        let (input, output) = pipes.expect("both were piped");
        Ok((process, input, output))
    }

    fn spawn(command: &mut Command, log: &Path) -> Result<Self> {
        let started = Instant::now();
        let child =
            command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))?;
        Ok(Self { child, log: log.to_owned(), started })
    }

    pub fn ensure_running(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("a process ended with {status}; {}", self.log_tail()),
            None => Ok(()),
        }
    }

    fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Fails if the process has ended by itself.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        self.ensure_running()?;
        self.signal_if_running(signal)
    }

    pub fn signal_if_running(&mut self, signal: Signal) -> Result<()> {
        if self.exit_status()?.is_none() {
            kill_process(Pid::from_child(&self.child), signal)?;
        }
        Ok(())
    }

    /// Returns once the kernel shows the process as stopped.
    pub fn pause(&mut self) -> Result<()> {
        self.signal(Signal::STOP)?;
        wait::until("a process to stop", PAUSE_LIMIT, || {
            Ok(value_in(&self.proc_file("status"), "State")?.starts_with('T').then_some(()))
        })
    }

    /// Returns once the process is gone.
    pub fn kill(mut self) -> Result<()> {
        self.signal(Signal::KILL)?;
        Ok(self.child.wait().map(drop)?)
    }

    pub fn await_exit(&mut self, limit: Duration) -> Result<ExitStatus> {
        wait::until("a process to end", limit, || self.exit_status())
    }

    pub fn finish(mut self, limit: Duration) -> Result<()> {
        let status = self.await_exit(limit)?;
        ensure!(status.success(), "a process ended with {status}; {}", self.log_tail());
        Ok(())
    }

    pub fn log_tail(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_else(|error| error.to_string());
        let lines: Vec<_> = log.lines().collect();
        let tail = lines[lines.len().saturating_sub(LOG_TAIL_LINES)..].join("\n");
        format!("{} ends:\n{tail}", self.log.display())
    }

    /// User and system time of all its threads so far.
    pub fn cpu_time(&self) -> Result<Duration> {
        parse_cpu_time(&fs::read_to_string(self.proc_file("stat"))?)
            .context("unexpected /proc/PID/stat")
    }

    pub fn resident_mib(&self) -> Result<f64> {
        mib_in(&self.proc_file("status"), "VmRSS")
    }

    /// The most that was resident since [`Self::reset_peak`].
    pub fn peak_resident_mib(&self) -> Result<f64> {
        mib_in(&self.proc_file("status"), "VmHWM")
    }

    pub fn open_files(&self) -> Result<OpenFiles> {
        let mut open = OpenFiles::default();
        // One that is closed meanwhile has no link to read.
        for target in fs::read_dir(self.proc_file("fd"))?.flat_map(|it| fs::read_link(it?.path())) {
            match target.to_string_lossy().starts_with("socket:") {
                true => open.sockets += 1,
                false => open.files += 1,
            }
        }
        Ok(open)
    }

    pub fn reset_peak(&self) -> Result<()> {
        fs::write(self.proc_file("clear_refs"), "5")
            .context("cannot reset the peak of resident memory")
    }

    fn proc_file(&self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.child.id()).into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Its data is about to be deleted, so a clean shutdown would only cost time.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Runs a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot run {command:?}"))?;
    let errors = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} ended with {}: {errors}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

/// The value of the first `key: value` line of a file under `/proc`.
pub fn value_in(file: &Path, key: &str) -> Result<String> {
    let text = fs::read_to_string(file)?;
    let line =
        text.lines().filter_map(|line| line.split_once(':')).find(|(name, _)| name.trim() == key);
    Ok(line.with_context(|| format!("{} has no {key}", file.display()))?.1.trim().to_owned())
}

pub fn mib_in(file: &Path, key: &str) -> Result<f64> {
    Ok(value_in(file, key)?.trim_end_matches(" kB").parse::<f64>()? / 1024.0)
}

fn parse_cpu_time(stat: &str) -> Option<Duration> {
    // The program's name comes second, in brackets, and may hold anything.
    let mut times =
        stat.rsplit_once(')')?.1.split_whitespace().skip(11).map(|ticks| ticks.parse::<u32>().ok());
    Some(CLOCK_TICK * (times.next()?? + times.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cpu_time_is_user_plus_system_whatever_the_program_is_called() {
        let stat = "7 (a) b (c) S 1 7 7 0 -1 4194560 900 0 0 0 120 35 8 9 20 0 14 0 5000";
        assert_eq!(parse_cpu_time(stat), Some(Duration::from_millis(1550)));
    }
}
