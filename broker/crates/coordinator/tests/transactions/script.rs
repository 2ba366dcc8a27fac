//! Runs scripts and writes their transcripts.
//!
//! A line is `<client> <request> [word]...`, or one of the commands in [`Script::run`]. Like a real
//! client, each remembers the producer id and epoch that it was last given, written `id/epoch`.

use std::collections::BTreeMap;
use std::mem;
use std::time::Duration;

use klamm_coordinator::transactions::{
    Filter, Markers, Outcome, Partitions, Producer, Protocol, Record, Request, Response,
};
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::messages::write_txn_markers::{
    WritableTxnMarkerPartitionResult, WritableTxnMarkerResult, WritableTxnMarkerTopicResult,
};
use klamm_wire::{ErrorCode, LeaderEpoch, ProducerEpoch, ProducerId};

use crate::world::{Event, START_MS, World};

struct Words<'a>(&'a [&'a str]);

impl<'a> Words<'a> {
    fn option(&self, name: &str) -> Option<&'a str> {
        self.0.iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
    }

    fn list(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.option(name).into_iter().flat_map(|list| list.split(','))
    }

    /// The words of the form `topic-index`.
    fn partitions(&self) -> Partitions {
        let pairs = self.0.iter().filter_map(|word| word.split_once('-'));
        pairs.map(|(topic, index)| (topic, index.parse().unwrap())).collect()
    }
}

fn duration(text: &str) -> Duration {
    let unit_ms = if text.ends_with("ms") { 1 } else { 1000 };
    Duration::from_millis(text.trim_end_matches(['m', 's']).parse::<u64>().unwrap() * unit_ms)
}

fn name(Producer { id, epoch }: Producer) -> String {
    format!("{id}/{epoch}")
}

fn names(partitions: &Partitions) -> String {
    partitions.iter().map(|(topic, index)| format!(" {topic}-{index}")).collect()
}

struct Script {
    world: World<String>,
    producers: BTreeMap<String, Producer>,
    /// The markers that were handed out, and are not known to be written.
    owed: Vec<Markers>,
    commits_wait: bool,
    transcript: Vec<String>,
}

pub fn transcript(text: &str) -> String {
    let (producers, owed, transcript) = Default::default();
    let mut script =
        Script { world: World::new(), producers, owed, commits_wait: false, transcript };
    text.trim().lines().for_each(|line| script.run(line.trim()));
    script.transcript.join("\n")
}

impl Script {
    fn run(&mut self, line: &str) {
        self.transcript.push(line.to_owned());
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [] | ["#", ..] => {}
            ["wait", time] => self.world.wait(duration(time)),
            ["appends", how] => self.world.appends_fail = how == "fail",
            ["commits", how] => self.commits_wait = how == "wait",
            ["failover"] => {
                self.owed.clear();
                self.world.fail_over(self.world.committed);
            }
            ["skip", "to", "epoch", epoch] => {
                let epoch = ProducerEpoch(epoch.parse().unwrap());
                self.world.tamper(|record| record.1.as_mut().unwrap().producer.epoch = epoch);
                self.producers.values_mut().for_each(|producer| producer.epoch = epoch);
            }
            ["mark", ref words @ ..] => self.mark(&Words(words)),
            ["describe"] => self.describe(),
            ["list", ref words @ ..] => self.list(&Words(words)),
            [client, request, ref words @ ..] => self.send(client, request, &Words(words)),
            _ => panic!("cannot read {line:?}"),
        }
        if !self.commits_wait {
            self.world.commit(self.world.log.len());
        }
        for event in mem::take(&mut self.world.events) {
            let text = self.observe(event);
            self.note(text);
        }
    }

    fn send(&mut self, client: &str, request: &str, words: &Words) {
        let named = words.option("as").and_then(|text| text.split_once('/'));
        let named = named.map(|(id, epoch)| Producer {
            id: ProducerId(id.parse().unwrap()),
            epoch: ProducerEpoch(epoch.parse().unwrap()),
        });
        let producer = named.or(self.producers.get(client).copied()).unwrap_or_default();
        let protocol = if words.0.contains(&"v2") { Protocol::V2 } else { Protocol::Original };
        let timeout_ms = duration(words.option("timeout").unwrap_or("60s")).as_millis() as i32;
        let partitions = words.partitions();
        let request = match request {
            "init" => Request::Init { timeout_ms, producer: None },
            "renew" => Request::Init { timeout_ms, producer: Some(producer) },
            "add" => Request::Add { producer, partitions, protocol },
            "verify" => Request::Verify { producer, partitions },
            "commit" => Request::End { producer, outcome: Outcome::Commit, protocol },
            "abort" => Request::End { producer, outcome: Outcome::Abort, protocol },
            _ => panic!("no such request: {request}"),
        };
        self.world.request(client.to_owned(), words.option("id").unwrap_or("t"), request);
    }

    /// The leaders of the named partitions, or of all, answer for the oldest markers.
    fn mark(&mut self, words: &Words) {
        let (markers, named) = (self.owed.remove(0), words.partitions());
        let error_code = words.option("error").map_or(ErrorCode::NONE, |name| {
            (0..200).map(ErrorCode).find(|code| code.to_string() == name).unwrap()
        });
        let answering = if named.is_empty() { &markers.partitions } else { &named };
        let topics = answering.iter().map(|(name, partition_index)| WritableTxnMarkerTopicResult {
            name: name.to_owned(),
            partitions: vec![WritableTxnMarkerPartitionResult { partition_index, error_code }],
        });
        let result = WritableTxnMarkerResult { topics: topics.collect(), ..Default::default() };
        let (written, owed) = markers.settle(&result);
        self.world.marked(&written);
        if !owed.partitions.is_empty() {
            self.note(format!("still owed:{}", names(&owed.partitions)));
            self.owed.insert(0, owed);
        }
    }

    fn describe(&mut self) {
        let text = self.world.running.machine.describe("t").map(|it| {
            let topics = it.topics.iter().map(|it| format!(" {}{:?}", it.topic, it.partitions));
            let since = (it.transaction_start_time_ms >= 0)
                .then(|| format!(" since {}ms", it.transaction_start_time_ms - START_MS));
            let (state, timeout_ms) = (&it.transaction_state, it.transaction_timeout_ms);
            let (id, epoch, since) = (it.producer_id, it.producer_epoch, since.unwrap_or_default());
            format!(
                "{state} {id}/{epoch} timeout={timeout_ms}ms{since}{}",
                String::from_iter(topics)
            )
        });
        self.note(text.unwrap_or_else(|code| code.to_string()));
    }

    fn list(&mut self, words: &Words) {
        let producers = words.list("producers").map(|id| ProducerId(id.parse().unwrap()));
        let request = ListTransactionsRequest {
            state_filters: words.list("states").map(str::to_owned).collect(),
            producer_id_filters: producers.collect(),
            duration_filter: words.option("older").map_or(-1, |it| duration(it).as_millis() as i64),
            transactional_id_pattern: words.option("pattern").map(str::to_owned),
        };
        let text = Filter::new(&request, self.world.now().unix_ms).map(|filter| {
            let listed = self.world.running.machine.list(&filter).into_iter();
            let listed =
                listed.map(|it| format!("{} {}", it.transactional_id, it.transaction_state));
            let unknown = filter.unknown_states.iter().map(|state| format!("no state {state}"));
            format!("[{}]", listed.chain(unknown).collect::<Vec<_>>().join(", "))
        });
        self.note(text.unwrap_or_else(|code| code.to_string()));
    }

    fn note(&mut self, text: String) {
        self.transcript.push(format!("    {text}"));
    }

    fn observe(&mut self, event: Event<String>) -> String {
        match event {
            Event::Appended(Record(id, None)) => format!("log <- {id}: tombstone"),
            Event::Appended(Record(id, Some(it))) => {
                let next = it.next_id.map(|id| format!(" next={id}")).unwrap_or_default();
                let (state, producer) = (it.state.name(), name(it.producer));
                format!("log <- {id}: {state} {producer}{next}{}", names(&it.partitions))
            }
            Event::Answered(client, Response::Granted(producer)) => {
                self.producers.insert(client.clone(), producer);
                format!("{client} <- ok {}", name(producer))
            }
            Event::Answered(client, Response::Absent(absent)) => {
                format!("{client} <- absent:{}", names(&absent))
            }
            Event::Answered(client, Response::Refused(code)) => format!("{client} <- {code}"),
            Event::Markers(markers) => {
                let (outcome, producer) = (markers.outcome, name(markers.producer));
                let version = markers.request(LeaderEpoch(0)).transaction_version;
                let partitions = names(&markers.partitions);
                self.owed.push(markers);
                format!("markers: {outcome:?} {producer} version={version} to{partitions}")
            }
        }
    }
}
