//! Kafka's own perf tools and clients, in one long-lived JVM (`Driver.java`) for both contenders.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::Options;
use crate::cluster::Cluster;
use crate::jvm::Jvm;
use crate::load::RECORD_BYTES;

const PAYLOADS: usize = 1000;

pub struct Tools {
    jvm: Jvm,
    payloads: PathBuf,
}

#[derive(Debug, PartialEq)]
pub struct Produced {
    pub records: u64,
    pub records_per_second: f64,
}

#[derive(Debug, PartialEq)]
pub struct Consumed {
    pub records: u64,
    /// Without the time that it took to join the group.
    pub fetch_time: Duration,
}

/// What a steady producer has been through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sends {
    pub acknowledged: u64,
    pub failed: u64,
    /// The longest time from a send to its answer.
    pub longest_ms: f64,
}

impl Tools {
    pub fn start(options: &Options) -> Result<Self> {
        let jvm = Jvm::start(include_str!("Driver.java"), options)?;

        // With --record-size the producer draws every byte afresh, and that would be most of its work.
        let payloads = jvm.folder().join("payloads");
        let mut random = fastrand::Rng::with_seed(0);
        let lines = (0..PAYLOADS)
            .map(|_| (0..RECORD_BYTES).map(|_| random.alphanumeric()).collect::<String>());
        fs::write(&payloads, lines.collect::<Vec<_>>().join("\n"))?;
        Ok(Self { jvm, payloads })
    }

    /// As fast as it goes, with the client's defaults: idempotent, 16 KiB batches, no compression.
    pub fn produce(&mut self, cluster: &Cluster, topic: &str, records: u64) -> Result<Produced> {
        let (records, payloads) = (records.to_string(), self.payloads.display().to_string());
        let options = [
            ["--bootstrap-server", &cluster.bootstrap],
            ["--topic", topic],
            ["--num-records", &records],
            ["--throughput", "-1"],
            ["--payload-file", &payloads],
            ["--command-property", "acks=all"],
        ];
        self.jvm.ask(&[&["ProducerPerformance"], options.as_flattened()].concat(), parse_produced)
    }

    /// From the start of the topic, if `group` is new.
    pub fn consume(
        &mut self,
        cluster: &Cluster,
        topic: &str,
        group: &str,
        records: u64,
    ) -> Result<Consumed> {
        let records = records.to_string();
        let options = [
            ["--bootstrap-server", &cluster.bootstrap],
            ["--topic", topic],
            ["--group", group],
            ["--num-records", &records],
            ["--timeout", "30000"],
        ];
        self.jvm.ask(&[&["ConsumerPerformance"], options.as_flattened()].concat(), parse_consumed)
    }

    /// The id and the epoch of Kafka's active controller.
    pub fn quorum_leader(&mut self, cluster: &Cluster) -> Result<(usize, u64)> {
        self.jvm.ask(&["quorum", &cluster.bootstrap], |line| {
            let (id, epoch) = line.split_once(' ')?;
            Some((id.parse().ok()?, epoch.parse().ok()?))
        })
    }

    /// Starts a producer that writes to each partition in turn. Returns once it has settled.
    pub fn start_steady(&mut self, cluster: &Cluster, topic: &str) -> Result<()> {
        self.jvm.run(&["start-steady", &cluster.bootstrap, topic]).map(drop)
    }

    pub fn stop_steady(&mut self, cluster: &Cluster) -> Result<Sends> {
        self.jvm.ask(&["stop-steady", &cluster.bootstrap], parse_sends)
    }
}

/// Only the closing summary has percentiles, so progress lines do not parse.
fn parse_produced(line: &str) -> Option<Produced> {
    let number =
        |unit: &str| line.split(", ").find(|field| field.contains(unit))?.split(' ').next();
    number("ms 99th")?;
    Some(Produced {
        records: number("records sent")?.parse().ok()?,
        records_per_second: number("records/sec")?.parse().ok()?,
    })
}

fn parse_consumed(line: &str) -> Option<Consumed> {
    let fields: Vec<_> = line.split(", ").collect();
    Some(Consumed {
        records: fields.get(4)?.parse().ok()?,
        fetch_time: Duration::from_millis(fields.get(7)?.parse().ok()?),
    })
}

fn parse_sends(line: &str) -> Option<Sends> {
    let mut fields = line.split(' ');
    Some(Sends {
        acknowledged: fields.next()?.parse().ok()?,
        failed: fields.next()?.parse().ok()?,
        longest_ms: fields.next()?.parse().ok()?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_producers_summary_parses_and_its_progress_does_not() {
        let summary = "5000 records sent, 2500.500000 records/sec (2.44 MB/sec), 31.20 ms avg latency, \
                       90.00 ms max latency, 25 ms 50th, 70 ms 95th, 81 ms 99th, 89 ms 99.9th.";
        assert_eq!(
            parse_produced(summary),
            Some(Produced { records: 5000, records_per_second: 2500.5 })
        );
        let progress = "900 records sent, 180.0 records/sec (0.18 MB/sec), 3.0 ms avg latency, 9.0 ms max latency.";
        assert_eq!(parse_produced(progress), None);
    }

    #[test]
    fn the_consumers_row_parses_and_its_header_does_not() {
        let row = "2026-01-01 10:00:00:000, 2026-01-01 10:00:02:000, 4.8828, 2.4414, 5000, 2500.0000, \
                   750, 1250, 3.9063, 4000.0000";
        assert_eq!(
            parse_consumed(row),
            Some(Consumed { records: 5000, fetch_time: Duration::from_millis(1250) })
        );
        let header = "start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, \
                      rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec";
        assert_eq!(parse_consumed(header), None);
    }
}
