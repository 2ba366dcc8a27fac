//! Runs a scenario, and writes under each step what it changed.
//!
//! | step | what happens |
//! |---|---|
//! | `start IDS` | a new process registers and catches up; `register IDS` does only the first |
//! | `sigterm IDS` | it asks to shut down |
//! | `exit IDS` | it leaves and marks its volume clean; `exit-unheard IDS` does only the second |
//! | `kill IDS` | it dies and the controller notices; `silence IDS` goes unnoticed |
//! | `resume IDS`, `heartbeat IDS` | a silent process speaks again, for good or once |
//! | `wipe IDS` | its volume is replaced |
//! | `fill IDS`, `free IDS` | it reports its disk full, or that there is room again |
//! | `offline TOPIC ID`, `online ID` | it cannot open its log of partition 0, or now can |
//! | `restore ID EPOCH` | its volume is rolled back to a clean shutdown in that broker epoch |
//! | `log TOPIC ID EPOCH OFFSET` | where its log of partition 0 ends |
//! | `create TOPIC 1,2,3 2,3,1`, `delete TOPIC` | with each partition's replicas |
//! | `create-placed TOPIC FACTOR` | the controller chooses the replicas |
//! | `cordon IDS`, `uncordon IDS`, `unregister IDS` | an administrator asks for it |
//! | `set TOPIC KEY=VALUE` | `cluster` in place of a topic sets the default |
//! | `isr TOPIC IDS`, `catch-up` | leaders change the ISR of partition 0, or fill all ISRs |
//! | `move TOPIC 1,2,3`, `cancel TOPIC` | reassigns partition 0; `move-at-size` keeps its replica count |
//! | `confirm TOPIC ID EPOCH` | it reports deleted the log of partition 0 that it lost in that epoch |
//! | `elect preferred TOPIC`, `elect unclean TOPIC` | asks for an election in partition 0 |
//! | `wait SECONDS` | running brokers heartbeat and the controller ticks |
//! | `take-over [KEY=VALUE]` | a new controller starts, perhaps with other static settings |

use std::collections::BTreeMap;

use klamm_metadata::{
    Command, ConfigResource, Election, Heartbeat, Image, NewTopic, Partition, Reassignment, Reply,
    TopicRef,
};
use klamm_settings::CORDON;
use klamm_wire::{BrokerEpoch, BrokerId, EpochEnd, LeaderEpoch, Offset};

use crate::cluster::{Cluster, errors};

/// Runs `script` on brokers `1..=brokers`, which have started with the given settings.
pub fn run(brokers: i32, settings: &str, script: &str) -> String {
    let mut cluster = Cluster::new(brokers, settings);
    let mut transcript = vec![format!("brokers: {brokers} {settings}").trim_end().to_owned()];
    for line in script.trim().lines().map(str::trim) {
        if line.starts_with('#') {
            if transcript.last().is_some_and(|last| !last.starts_with('#')) {
                transcript.push(String::new());
            }
            transcript.push(line.to_owned());
            continue;
        }
        let before = describe(&cluster.image);
        let mut notes = step(&mut cluster, line);
        let after = describe(&cluster.image);
        for (name, state) in after.iter().filter(|(name, state)| before.get(*name) != Some(state)) {
            notes.push(format!("{name}: {state}"));
        }
        let gone = before.keys().filter(|name| !after.contains_key(*name));
        notes.extend(gone.map(|name| format!("{name}: gone")));
        transcript.push(format!("> {line}"));
        transcript.extend(notes.iter().map(|note| format!("    {note}")));
    }
    transcript.join("\n")
}

fn id(word: &str) -> BrokerId {
    BrokerId(word.parse().unwrap())
}

/// Returns the replies worth noting.
fn step(cluster: &mut Cluster, line: &str) -> Vec<String> {
    let mut replies = Vec::new();
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["create", name, ref partitions @ ..] => {
            let assignments = partitions.iter().map(|it| it.split(',').map(id).collect()).collect();
            let topic = NewTopic { name: name.into(), assignments, ..NewTopic::default() };
            replies.push(cluster.create(topic));
        }
        ["create-placed", name, factor] => {
            let replication_factor = factor.parse().ok();
            let topic = NewTopic { name: name.into(), replication_factor, ..NewTopic::default() };
            replies.push(cluster.create(topic));
        }
        ["delete", name] => {
            let topics = vec![TopicRef::Name(name.into())];
            replies.push(cluster.send(Command::DeleteTopics { topics }));
        }
        ["set", "cluster", pair] => replies.push(cluster.set(ConfigResource::Cluster, pair)),
        ["set", name, pair] => replies.push(cluster.set(ConfigResource::Topic(name.into()), pair)),
        ["isr", topic, ref members @ ..] => {
            let members: Vec<_> = members.iter().copied().map(id).collect();
            replies.push(cluster.alter_isr(cluster.partition(topic, 0).0, &members));
        }
        ["log", topic, broker, epoch, offset] => {
            let epoch = LeaderEpoch(epoch.parse().unwrap());
            let end = EpochEnd { epoch, offset: Offset(offset.parse().unwrap()) };
            let (partition, _) = cluster.partition(topic, 0);
            cluster.node(id(broker)).log_ends.insert(partition, end);
        }
        ["restore", broker, epoch] => {
            cluster.node(id(broker)).clean_epoch = Some(BrokerEpoch(epoch.parse().unwrap()));
        }
        ["offline", topic, broker] => {
            let (partition, _) = cluster.partition(topic, 0);
            cluster.node(id(broker)).offline.insert(partition);
            replies.push(cluster.heartbeat(id(broker)));
        }
        ["move", topic] => replies.push(cluster.reassign(topic, 0, Some(Vec::new()))),
        [verb @ ("move" | "move-at-size"), topic, target] => {
            let target = Some(target.split(',').map(id).collect());
            let topics = vec![(topic.into(), vec![Reassignment { index: 0, target }])];
            replies.push(cluster.send(Command::Reassign { topics, may_resize: verb == "move" }));
        }
        ["cancel", topic] => replies.push(cluster.reassign(topic, 0, None)),
        ["confirm", topic, broker, epoch] => {
            let removed =
                vec![(cluster.partition(topic, 0).0, LeaderEpoch(epoch.parse().unwrap()))];
            let (id, epoch) = (id(broker), cluster.node(id(broker)).epoch);
            let heartbeat = Heartbeat { id, epoch, removed, ..Heartbeat::default() };
            replies.push(cluster.send(Command::Heartbeat(heartbeat)));
        }
        ["elect", kind, topic] => {
            let election = if kind == "unclean" { Election::Unclean } else { Election::Preferred };
            let topics = vec![(topic.into(), vec![0])];
            replies.push(cluster.send(Command::ElectLeaders { election, topics }));
        }
        ["catch-up"] => cluster.catch_up(),
        ["wait", seconds] => cluster.wait(seconds.parse().unwrap()),
        ["take-over", ref settings @ ..] => cluster.take_over(None, &settings.join(" ")),
        [verb, ref brokers @ ..] => {
            for broker in brokers.iter().copied().map(id) {
                match verb {
                    "start" => replies.push(cluster.start(broker)),
                    "register" => replies.push(cluster.register(broker)),
                    "heartbeat" => replies.push(cluster.heartbeat(broker)),
                    "sigterm" => replies.push(cluster.sigterm(broker)),
                    "exit" => replies.push(cluster.exit(broker)),
                    "exit-unheard" => cluster.exit_unheard(broker),
                    "kill" => cluster.kill(broker),
                    "silence" => cluster.node(broker).running = false,
                    "resume" => cluster.node(broker).running = true,
                    "fill" | "free" => {
                        cluster.node(broker).disk_full = verb == "fill";
                        replies.push(cluster.heartbeat(broker));
                    }
                    "online" => {
                        cluster.node(broker).offline.clear();
                        replies.push(cluster.heartbeat(broker));
                    }
                    "cordon" | "uncordon" => {
                        let pair = format!("{CORDON}={}", if verb == "cordon" { "*" } else { "" });
                        replies.push(cluster.set(ConfigResource::Broker(broker), &pair));
                    }
                    "unregister" => replies.push(cluster.send(Command::Unregister(broker))),
                    "wipe" => cluster.wipe(broker),
                    _ => panic!("unknown step: {line}"),
                }
            }
        }
        [] => panic!("empty step"),
    }
    replies.into_iter().filter_map(note).collect()
}

fn note(reply: Reply) -> Option<String> {
    if let Reply::Heartbeat { may_stop: true, .. } = reply {
        return Some("may stop".into());
    }
    let error = errors(reply).pop()??;
    Some(format!("{}: {}", error.code, error.message))
}

fn describe(image: &Image) -> BTreeMap<String, String> {
    let mut lines = BTreeMap::new();
    for broker in image.brokers() {
        let state = format!("{:?}, epoch {}", broker.state, broker.epoch);
        lines.insert(format!("broker {}", broker.id), state);
    }
    for topic in image.topics() {
        for (id, partition) in topic.partitions_by_id() {
            let state = describe_partition(partition, topic.min_isr(partition));
            lines.insert(format!("{}-{}", topic.name, id.index), state);
        }
    }
    for deletion in image.deletions() {
        let state = format!("awaits {}", list(&deletion.unconfirmed));
        lines.insert(format!("deletion of {}", deletion.name), state);
    }
    lines
}

fn describe_partition(partition: &Partition, min_isr: usize) -> String {
    let leader = partition.leader.map_or("none".into(), |leader| leader.to_string());
    let mut line = format!("replicas {}", list(&partition.replicas));
    line += &format!("  leader {leader} (epoch {})  min {min_isr}", partition.leader_epoch);
    let Partition { isr, eligible, last_known, adding, .. } = partition;
    for (name, set) in
        [("isr", isr), ("eligible", eligible), ("last-known", last_known), ("adding", adding)]
    {
        if !set.is_empty() {
            line += &format!("  {name} {}", list(set));
        }
    }
    if let Some(moving) = &partition.moving {
        line += &format!("  moving {} -> {}", list(&moving.from), list(&moving.to));
    }
    for (former, epoch) in &partition.removed {
        line += &format!("  removed {former} (epoch {epoch})");
    }
    line
}

fn list(brokers: &[BrokerId]) -> String {
    brokers.iter().map(BrokerId::to_string).collect::<Vec<_>>().join(",")
}
