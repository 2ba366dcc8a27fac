//! Kafka's Java client, in a pod or, where the host reaches the brokers, beside the test. See `tools/Client.java`.

mod groups;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::process::Command;
use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::command::{Background, parse, run};
use super::secret::Mounted;
use super::{Install, in_repository, observe_until};

const POD: &str = "client";
/// Short runs on few cores, where starting fast counts for more than peak speed.
const JAVA: [&str; 5] = [
    "java",
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-Xmx256M",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
];

/// The defaults would wait 30 s for a node that has gone silent.
const IMPATIENT: [&str; 2] =
    ["-Dclient.request.timeout.ms=4000", "-Dclient.socket.connection.setup.timeout.ms=1000"];

static LOCAL_CLASS_PATH: LazyLock<String> = LazyLock::new(|| {
    let jars = run(&mut Command::new(in_repository("tests/kafka/jars")), "").unwrap();
    let classes = concat!(env!("CARGO_TARGET_TMPDIR"), "/tools");
    let class_path = format!("{classes}:{}/*", jars.trim_end());
    let sources = in_repository("tests/kubernetes/tools");
    let mut javac = Command::new("javac");
    javac.args(["-cp", &class_path, "-d", classes, "-sourcepath"]).arg(&sources);
    run(javac.arg(sources.join("Client.java")), "").unwrap();
    class_path
});

pub struct Client<'a> {
    /// Where the client's pod is, if it has one.
    pod_in: Option<&'a Install>,
    bootstrap: String,
    /// For the JVM.
    options: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Broker {
    pub id: i32,
    pub rack: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Topic {
    pub partitions: Vec<Partition>,
    pub configs: BTreeMap<String, Option<String>>,
}

#[derive(Debug, Deserialize)]
pub struct Partition {
    pub leader: Option<i32>,
    pub replicas: Vec<i32>,
    pub isr: Vec<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub partition: usize,
    pub offset: u64,
    pub leader_epoch: i32,
    pub key: String,
    /// Its place in the order of sending.
    pub number: u64,
}

/// Committed offsets, by topic and partition.
pub type Offsets = BTreeMap<String, BTreeMap<usize, u64>>;

impl Topic {
    pub fn config(&self, key: &str) -> Option<&str> {
        self.configs.get(key)?.as_deref()
    }

    pub fn led_by(&self, broker: i32) -> Vec<usize> {
        (0..self.partitions.len())
            .filter(|&index| self.partitions[index].leader == Some(broker))
            .collect()
    }
}

impl<'a> Client<'a> {
    pub fn start(install: &'a Install, cluster: &str) -> Self {
        install.start_tool(POD, None, &["sleep", "infinity"]);
        Self {
            pod_in: Some(install),
            bootstrap: format!("{cluster}-bootstrap:9092"),
            options: Vec::new(),
        }
    }

    /// On the lab's network, where it outlives any node and needs no API server.
    pub fn beside_the_test(install: &Install, cluster: &str) -> Self {
        Self {
            pod_in: None,
            bootstrap: format!("{cluster}-bootstrap.{}.svc:9092", install.namespace),
            options: IMPATIENT.map(String::from).into(),
        }
    }

    /// Outside Kubernetes, with nothing but a User's Secret.
    pub fn of_user(secret: &Mounted) -> Self {
        let options = vec![format!("-Dproperties={}", secret.path("java.properties").display())];
        Self { pod_in: None, bootstrap: String::new(), options }
    }

    pub fn brokers(&self) -> Result<Vec<Broker>, String> {
        self.ask(&["brokers"])
    }

    pub fn topic(&self, name: &str) -> Result<Topic, String> {
        self.ask(&["topic", name])
    }

    /// Sets `key=value,key=value` behind the operator's back.
    pub fn configure_topic(&self, name: &str, settings: &str) {
        run(&mut self.command(&["configure-topic", name, settings]), "").unwrap();
    }

    pub fn delete_topic(&self, name: &str) {
        run(&mut self.command(&["delete-topic", name]), "").unwrap();
    }

    pub fn committed_offsets(&self, group: &str) -> Result<Offsets, String> {
        self.ask(&["offsets", group])
    }

    /// Waits until every partition has a leader and all its replicas in sync.
    pub fn healthy_topic(&self, name: &str) -> Topic {
        let healthy = |it: &Partition| it.leader.is_some() && it.isr.len() == it.replicas.len();
        observe_until(
            &format!("{name} is in sync"),
            || self.topic(name),
            |topic| topic.partitions.iter().all(healthy),
        )
    }

    /// Starts sending keyed records with acks=all, slowly until [`Producer::finish`].
    pub fn producer(&self, topic: &str, numbers: Range<u64>) -> Producer {
        let count = numbers.end - numbers.start;
        let mut command =
            self.command(&["produce", topic, &numbers.start.to_string(), &count.to_string()]);
        let process = Background::start("producer", &mut command);
        Producer { process, count: Some(count), acknowledged: 0 }
    }

    /// Like [`Self::producer`], but it sends no more after [`Producer::finish`].
    pub fn stream(&self, topic: &str, first: u64) -> Producer {
        let mut command = self.command(&["stream", topic, &first.to_string()]);
        Producer {
            process: Background::start("stream", &mut command),
            count: None,
            acknowledged: 0,
        }
    }

    /// Joins `group`, but reads nothing before [`Member::start_reading`].
    pub fn member(&self, topic: &str, group: &str) -> Member {
        self.member_on("classic", topic, group)
    }

    /// The same under this `group.protocol`.
    pub fn member_on(&self, protocol: &str, topic: &str, group: &str) -> Member {
        let process =
            Background::start("member", &mut self.command(&["consume", topic, group, protocol]));
        Member { process, assigned: BTreeSet::new(), records: Vec::new() }
    }

    /// What a lone member of `group` reads, once it has read at least `count` records.
    pub fn read(&self, topic: &str, group: &str, count: u64) -> Vec<Record> {
        let mut member = self.member(topic, group);
        member.start_reading();
        observe_until(
            &format!("{group} has read {count} records"),
            || Ok(member.read_so_far()),
            |&read| read >= count,
        );
        member.leave()
    }

    fn ask<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T, String> {
        Ok(parse(&run(&mut self.command(args), "")?))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command;
        if let Some(install) = self.pod_in {
            command = install.kubectl_command(&["exec", "--stdin", POD, "--"]);
            command.args(JAVA);
        } else {
            command = Command::new(JAVA[0]);
            command.args(&JAVA[1..]).args(&self.options).args(["-cp", &LOCAL_CLASS_PATH]);
        }
        command.args(["Client", &self.bootstrap]).args(args);
        command
    }
}

pub struct Producer {
    process: Background,
    count: Option<u64>,
    acknowledged: u64,
}

impl Producer {
    pub fn acknowledged(&mut self) -> u64 {
        self.acknowledged = self.process.news().pop().unwrap_or(self.acknowledged);
        self.acknowledged
    }

    /// Sends any rest at full speed, and returns the total. Fails unless all was acknowledged.
    pub fn finish(mut self) -> u64 {
        let total = self.process.finish().pop().unwrap_or(self.acknowledged);
        assert!(self.count.is_none_or(|count| count == total), "{total} of {:?}", self.count);
        total
    }
}

pub struct Member {
    process: Background,
    assigned: BTreeSet<usize>,
    records: Vec<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
enum News {
    Assigned(BTreeSet<usize>),
    Records(Vec<Record>),
}

impl Member {
    pub fn assigned(&mut self) -> BTreeSet<usize> {
        self.follow(Background::news);
        self.assigned.clone()
    }

    pub fn start_reading(&mut self) {
        self.process.send_line();
    }

    pub fn read_so_far(&mut self) -> u64 {
        self.follow(Background::news);
        self.records.len() as u64
    }

    /// Returns all that it read, in the order of reading. It has committed all of that.
    pub fn leave(mut self) -> Vec<Record> {
        self.follow(Background::finish);
        self.records
    }

    fn follow(&mut self, read: fn(&mut Background) -> Vec<News>) {
        for news in read(&mut self.process) {
            match news {
                News::Assigned(partitions) => self.assigned = partitions,
                News::Records(records) => self.records.extend(records),
            }
        }
    }
}
