//! One broker process, with a directory and ports that outlast its restarts.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};

use klamm_rig::http;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use tempfile::TempDir;

use super::{Connection, PATIENCE, Port, wait_for, wait_until};

const LINES_SHOWN_ON_FAILURE: usize = 80;

pub struct Broker {
    pub id: i32,
    pub port: Port,
    pub http_port: Port,
    /// The content of a `server.properties` to start with.
    pub properties: Option<String>,
    /// Passed as `--override`, in order.
    pub overrides: Vec<String>,
    /// A command that `exec`s the broker, such as `sh -c`.
    pub launcher: Vec<String>,
    dir: TempDir,
    process: Option<Child>,
    paused: bool,
}

impl Broker {
    /// A broker that has not been started.
    pub fn new(id: i32, settings: &[&str]) -> Self {
        let (port, http_port) = (Port::reserve(), Port::reserve());
        let mut overrides = vec![
            format!("node.id={id}"),
            format!("listeners=PLAINTEXT://{port}"),
            format!("http.listener={http_port}"),
            "offsets.topic.num.partitions=3".into(),
            "transaction.state.log.num.partitions=3".into(),
            "group.initial.rebalance.delay.ms=0".into(),
        ];
        overrides.extend(settings.iter().map(|setting| setting.to_string()));
        let dir = tempfile::tempdir().unwrap();
        Self {
            id,
            port,
            http_port,
            properties: None,
            overrides,
            launcher: Vec::new(),
            dir,
            process: None,
            paused: false,
        }
    }

    /// Has the next starts run under the shell's `ulimit` with these arguments.
    pub fn with_ulimit(mut self, arguments: &str) -> Self {
        self.launcher = vec![
            "sh".into(),
            "-c".into(),
            format!(r#"ulimit {arguments} && exec "$@""#),
            "sh".into(),
        ];
        self
    }

    pub fn spawn(&mut self) {
        assert!(self.process.is_none(), "broker {} is already running", self.id);
        let output = File::options().create(true).append(true).open(self.output_path()).unwrap();
        let mut words = self.launcher.clone();
        words.push(env!("CARGO_BIN_EXE_klamm-broker").into());
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]);
        if let Some(properties) = &self.properties {
            fs::write(self.dir.path().join("server.properties"), properties).unwrap();
            command.arg("server.properties");
        }
        command.args(self.overrides.iter().flat_map(|setting| ["--override", setting]));
        command.current_dir(&self.dir).stdin(Stdio::null());
        self.process =
            Some(command.stdout(output.try_clone().unwrap()).stderr(output).spawn().unwrap());
    }

    #[track_caller]
    pub fn wait_ready(&mut self) {
        wait_until(&format!("broker {} to be ready", self.id), || {
            assert_eq!(self.child().try_wait().unwrap(), None, "broker {} has exited", self.id);
            self.get("/readyz").is_some_and(|(status, _)| status == 200)
        });
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.spawn();
        self.wait_ready();
    }

    /// Starts a broker that must refuse to run, and returns what it said.
    #[track_caller]
    pub fn refusal(&mut self) -> String {
        self.spawn();
        let status = self.wait_exit();
        assert!(status.code().is_some_and(|code| code != 0), "{status}");
        self.output()
    }

    /// SIGTERM, which must end in a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        let status = self.wait_exit();
        assert!(status.success(), "broker {} stopped with {status}", self.id);
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.wait_exit();
    }

    /// SIGSTOP. Returns once every thread has stopped.
    pub fn pause(&mut self) {
        self.signal(Signal::STOP);
        waitpid(Some(self.pid()), WaitOptions::UNTRACED).unwrap();
        self.paused = true;
    }

    pub fn resume(&mut self) {
        self.signal(Signal::CONT);
        self.paused = false;
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(self.pid(), signal).unwrap();
    }

    pub fn answers(&self) -> bool {
        self.process.is_some() && !self.paused
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.port.address())
    }

    /// The status and body of an HTTP GET, or `None` while nothing answers.
    pub fn get(&self, path: &str) -> Option<(u16, String)> {
        http::get(self.http_port.address(), path, PATIENCE).ok()
    }

    /// The samples of a metric whose labels contain `label`.
    #[track_caller]
    pub fn samples(&self, name: &str, label: &str) -> Vec<f64> {
        let (_, page) = self.get("/metrics").unwrap();
        let samples = page
            .lines()
            .filter(|line| line.split(['{', ' ']).next() == Some(name) && line.contains(label));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    }

    /// Their sum. There must be one.
    #[track_caller]
    pub fn metric(&self, name: &str, label: &str) -> f64 {
        let sum = self.samples(name, label).into_iter().reduce(|sum, value| sum + value);
        sum.unwrap_or_else(|| panic!("no {name} {label} in:\n{}", self.get("/metrics").unwrap().1))
    }

    pub fn thread_names(&self) -> Vec<String> {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.pid().as_raw_nonzero())).unwrap();
        let names =
            tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("comm")).ok());
        names.map(|name| name.trim_end().to_owned()).collect()
    }

    /// A size from `/proc/PID/status`, such as `VmHWM`.
    pub fn memory_bytes(&self, field: &str) -> usize {
        let status =
            fs::read_to_string(format!("/proc/{}/status", self.pid().as_raw_nonzero())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap() << 10
    }

    #[track_caller]
    pub fn wait_output(&self, part: &str) {
        wait_until(&format!("broker {} to say {part:?}", self.id), || self.output().contains(part));
    }

    /// Everything written to stdout and stderr, over all starts.
    pub fn output(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.output_path()).unwrap_or_default()).into_owned()
    }

    /// The default `log.dirs`, under the broker's working directory.
    pub fn data_dir(&self) -> PathBuf {
        self.dir.path().join("data")
    }

    /// A partition's files with this extension, oldest segment first.
    pub fn files(&self, topic: &str, partition: i32, extension: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.data_dir().join(format!("{topic}-{partition}")));
        let mut paths: Vec<_> =
            entries.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
        paths.retain(|path| path.extension().is_some_and(|found| found == extension));
        paths.sort();
        paths
    }

    /// A partition's segments, end to end.
    pub fn stored(&self, topic: &str, partition: i32) -> Vec<u8> {
        self.files(topic, partition, "log")
            .iter()
            .flat_map(|path| fs::read(path).unwrap())
            .collect()
    }

    fn output_path(&self) -> PathBuf {
        self.dir.path().join("output")
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(self.process.as_ref().expect("a running broker"))
    }

    fn child(&mut self) -> &mut Child {
        self.process.as_mut().expect("a running broker")
    }

    #[track_caller]
    pub fn wait_exit(&mut self) -> ExitStatus {
        let status =
            wait_for(&format!("broker {} to exit", self.id), || self.child().try_wait().unwrap());
        (self.process, self.paused) = (None, false);
        status
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some(mut child) = self.process.take()
            && child.kill().is_ok()
        {
            child.wait().ok();
        }
        let output = self.output();
        if std::thread::panicking() {
            let lines: Vec<_> = output.lines().collect();
            let tail = &lines[lines.len().saturating_sub(LINES_SHOWN_ON_FAILURE)..];
            eprintln!("---- broker {} at {} ----\n{}", self.id, self.port, tail.join("\n"));
        } else {
            assert!(!output.contains("panicked at"), "broker {} panicked:\n{output}", self.id);
        }
    }
}
