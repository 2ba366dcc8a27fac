//! The plugs of the `kube-lab` cluster, and drains of its nodes.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::thread;

use super::command::run;
use super::{Install, PATIENCE, in_repository, observe_until};

/// Something that is out of order until this is dropped.
#[must_use]
pub struct Outage {
    repair: Vec<String>,
}

impl Outage {
    pub fn power_off(node: &str) -> Self {
        Self::begin(&["node", number_of(node)], "stop", "start")
    }

    pub fn unplug(node: &str) -> Self {
        Self::begin(&["node", number_of(node)], "cut", "heal")
    }

    pub fn stop_the_api_server() -> Self {
        Self::begin(&["api"], "stop", "start")
    }

    fn begin(part: &[&str], fault: &str, repair: &str) -> Self {
        run(lab().args(part).arg(fault), "").unwrap();
        Self { repair: part.iter().chain([&repair]).map(|&word| word.to_owned()).collect() }
    }

    /// Returns once the nodes take pods again, so that the next test finds a whole cluster.
    pub fn end(self, install: &Install) {
        drop(self);
        let usable = || Ok(install.zones_of_usable_nodes().len());
        observe_until("every node is usable", usable, |&count| count == 3);
    }
}

impl Drop for Outage {
    fn drop(&mut self) {
        if let Err(error) = run(lab().args(&self.repair), "") {
            assert!(thread::panicking(), "{error}");
            println!("{error}");
        }
    }
}

/// `kubectl drain` of the pods labelled `drained-by=suite`. Dropping it uncordons the node.
pub struct Drain<'a> {
    install: &'a Install,
    node: String,
    kubectl: Child,
    complaints: Lines<BufReader<ChildStderr>>,
}

impl<'a> Drain<'a> {
    pub fn start(install: &'a Install, node: &str) -> Self {
        let mut drain =
            install.kubectl_command(&["drain", node, "--pod-selector=drained-by=suite"]);
        drain.arg(format!("--timeout={}s", PATIENCE.as_secs()));
        let mut kubectl = drain.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let complaints = BufReader::new(kubectl.stderr.take().unwrap()).lines();
        Self { install, node: node.to_owned(), kubectl, complaints }
    }

    pub fn await_refusal(&mut self) {
        let refused = self.complaints.any(|line| line.unwrap().contains("disruption budget"));
        assert!(refused, "the budget did not hold back the drain of {}", self.node);
    }

    pub fn finish(&mut self) {
        let complaints: Vec<String> = self.complaints.by_ref().map(Result::unwrap).collect();
        assert!(self.kubectl.wait().unwrap().success(), "{complaints:#?}");
        println!("{} is drained", self.node);
    }
}

impl Drop for Drain<'_> {
    fn drop(&mut self) {
        let _ = self.kubectl.kill();
        let _ = self.kubectl.wait();
        if let Err(error) = self.install.try_kubectl(&["uncordon", &self.node]) {
            assert!(thread::panicking(), "{error}");
            println!("{error}");
        }
    }
}

fn lab() -> Command {
    Command::new(in_repository("tests/kubernetes/kube-lab"))
}

fn number_of(node: &str) -> &str {
    node.strip_prefix("node").unwrap_or_else(|| panic!("{node} is no node of the lab"))
}
