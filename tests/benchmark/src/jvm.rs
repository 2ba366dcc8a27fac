//! A Java program that outlives the rounds, so that no measurement pays for its start or its compiler.
//! It reads one tab-separated command a line, and prints "done" after each one's output.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::ChildStdin;
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use klamm_rig::process::Process;
use klamm_rig::wait;
use tempfile::TempDir;

use crate::Options;

const COMMAND_LIMIT: Duration = Duration::from_secs(300);
const FLAGS: &[&str] =
    &["-Xms512M", "-Xmx512M", "-XX:+UseParallelGC", "-Duser.language=en", "-Duser.country=US"];

pub struct Jvm {
    process: Process,
    input: ChildStdin,
    output: Receiver<String>,
    folder: TempDir,
}

impl Jvm {
    pub fn start(source: &str, options: &Options) -> Result<Self> {
        let folder = options.scratch_folder()?;
        let file = folder.path().join("Program.java");
        fs::write(&file, source)?;
        let log = file.with_extension("log");
        let (process, input, stdout) =
            Process::start_piped(options.java().args(FLAGS).arg(file), &log)?;
        let (sender, output) = mpsc::sync_channel(1000);
        thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Ok(Self { process, input, output, folder })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// The first line of the command's output that parses.
    pub fn ask<T>(&mut self, command: &[&str], parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let lines = self.run(command)?;
        let answer = lines.iter().find_map(|line| parse(line));
        answer.with_context(|| {
            format!("{} printed no result: {lines:?}; {}", command[0], self.process.log_tail())
        })
    }

    pub fn run(&mut self, command: &[&str]) -> Result<Vec<String>> {
        writeln!(self.input, "{}", command.join("\t"))?;
        let mut lines = Vec::new();
        wait::until(command[0], COMMAND_LIMIT, || {
            lines.extend(self.output.try_iter());
            self.process.ensure_running()?;
            Ok(lines.pop_if(|line| line == "done"))
        })?;
        Ok(lines)
    }
}
