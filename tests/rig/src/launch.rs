//! What it takes to start one node of Apache Kafka or of Klamm.

use std::ffi::OsStr;
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::Result;

use crate::process::Process;

const FORMAT_LIMIT: Duration = Duration::from_secs(300);
const KAFKA_CLUSTER_ID: &str = "a2xhbW0tYmVuY2htYXJrcw";

/// Where one node listens. `second` is Kafka's controller listener, or Klamm's HTTP listener.
#[derive(Clone, Copy)]
pub struct Addresses {
    pub clients: SocketAddr,
    pub second: SocketAddr,
}

pub enum Program<'a> {
    /// `voters` are the nodes from id 0 on that are controllers as well as brokers.
    Kafka { jars: &'a Path, jvm_flags: &'a [&'a str], voters: &'a [Addresses] },
    /// `store` is the value for `metadata.store`.
    Klamm { binary: &'a Path, store: String },
}

pub struct Launch<'a> {
    pub program: Program<'a>,
    pub id: usize,
    pub addresses: Addresses,
    /// The cluster's. It takes the node's settings, its log, and its data as `data-ID`.
    pub folder: &'a Path,
}

impl Launch<'_> {
    /// Returns what starts the node, again and again if need be, and the file for its output.
    /// `command_for` decides where a program runs.
    pub fn prepare(
        &self,
        settings: &str,
        command_for: impl FnOnce(&OsStr) -> Command,
    ) -> Result<(Command, PathBuf)> {
        let Self { id, folder, .. } = *self;
        let file = folder.join(format!("node-{id}.properties"));
        let own = self.own_settings();
        // The same text in every cluster, and absolute: Kafka cannot cordon a relative directory.
        let data = format!("/proc/self/cwd/data-{id}");
        fs::write(&file, format!("node.id={id}\nlog.dirs={data}\n{own}{settings}"))?;
        let mut command = match self.program {
            Program::Kafka { jars, jvm_flags, .. } => {
                self.format_kafka_storage(jars, &file)?;
                let mut command = command_for("java".as_ref());
                command.args(java(jars).get_args()).args(jvm_flags).arg("kafka.Kafka");
                command
            }
            Program::Klamm { binary, .. } => command_for(binary.as_ref()),
        };
        command.arg(&file).current_dir(folder);
        Ok((command, file.with_extension("log")))
    }

    fn own_settings(&self) -> String {
        let Addresses { clients, second } = self.addresses;
        match &self.program {
            Program::Kafka { voters, .. } => {
                let (roles, controller_listener) = if self.id < voters.len() {
                    ("broker,controller", format!(",CONTROLLER://{second}"))
                } else {
                    ("broker", String::new())
                };
                let voter = |(id, node): (usize, &Addresses)| format!("{id}@{}", node.second);
                let voters = voters.iter().enumerate().map(voter).collect::<Vec<_>>().join(",");
                format!(
                    "process.roles={roles}
                     listeners=PLAINTEXT://{clients}{controller_listener}
                     controller.listener.names=CONTROLLER
                     controller.quorum.voters={voters}
                    "
                )
            }
            Program::Klamm { store, .. } => format!(
                "listeners=PLAINTEXT://{clients}
                 http.listener={second}
                 metadata.store={store}
                "
            ),
        }
    }

    fn format_kafka_storage(&self, jars: &Path, settings: &Path) -> Result<()> {
        let mut tool = java(jars);
        tool.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "kafka.tools.StorageTool"]);
        tool.args(["format", "--cluster-id", KAFKA_CLUSTER_ID, "--config"]).arg(settings);
        let log = self.folder.join("format.log");
        Process::start(tool.current_dir(self.folder), &log)?.finish(FORMAT_LIMIT)
    }
}

/// A JVM that has Kafka's jars and logs only warnings.
pub fn java(jars: &Path) -> Command {
    let mut java = Command::new("java");
    java.arg("-cp").arg(jars.join("*")).arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    java
}
