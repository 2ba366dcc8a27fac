//! The time from starting a broker's process until it has acknowledged a record.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_rig::process::{Process, Signal};

use super::sheet::{Sheet, Target, UNMOVED};
use crate::Options;
use crate::cluster::Cluster;
use crate::load::{Shape, Topic};

const TOPICS: usize = 10;
const PARTITIONS_EACH: usize = 100;
const WORK: &str = "start with 10 GiB cached in 1,000 partitions";

/// A broker with 1,000 partitions.
struct Filled {
    cluster: Cluster,
    topics: Vec<Topic>,
    records: u64,
}

pub fn measure(rounds: u32, options: &Options, sheet: &mut Sheet) -> Result<()> {
    let empty = (0..rounds).map(|_| start_empty(options)).collect::<Result<Vec<_>>>()?;
    sheet.alone("start empty, and make a topic: ms", Target::AtMost(100.0), empty);

    let mut filled = Filled::start(options)?;
    let mut grow_by = |gib| {
        filled.write(gib)?;
        let after_crash = filled.restart(Signal::KILL)?;
        let clean =
            (0..rounds).map(|_| filled.restart(Signal::TERM)).collect::<Result<Vec<_>>>()?;
        anyhow::Ok((after_crash, clean, filled.cluster.mean_per_broker(Process::resident_mib)?))
    };
    let (_, small, small_mib) = grow_by(1)?;
    let (after_crash, large, large_mib) = grow_by(9)?;

    let within = Target::AtMost(1000.0);
    sheet.alone(format_args!("{WORK}: ms"), within, large.clone());
    sheet.alone(
        format_args!("{WORK}, after kill -9 with 9 GiB unflushed: ms"),
        within,
        [after_crash],
    );
    sheet.beside(format_args!("{WORK}: ms"), "1 GiB", UNMOVED, large.into_iter().zip(small));
    sheet.beside(format_args!("{WORK}: resident MiB"), "1 GiB", UNMOVED, [(large_mib, small_mib)]);
    Ok(())
}

fn start_empty(options: &Options) -> Result<f64> {
    let (batch, start) = (Shape::SINGLE.batch(), Instant::now());
    let cluster = Cluster::of_klamm(1, "", options)?;
    cluster.load.write_to_all(&cluster.load.create_topic("first", 1, &[])?, &batch)?;
    Ok(millis(start.elapsed()))
}

impl Filled {
    fn start(options: &Options) -> Result<Self> {
        let cluster = Cluster::of_klamm(1, "", options)?;
        let create =
            |number| cluster.load.create_topic(&format!("t{number}"), PARTITIONS_EACH, &[]);
        let topics = (0..TOPICS).map(create).collect::<Result<_>>()?;
        Ok(Self { cluster, topics, records: 0 })
    }

    fn write(&mut self, gib: usize) -> Result<()> {
        eprintln!("start: writing {gib} GiB");
        let batch = Shape { batch_bytes: 64 << 10, ..Shape::USUAL }.batch();
        let requests = (gib << 30).div_ceil(batch.header.size_bytes() * PARTITIONS_EACH);
        for topic in self.topics.iter().cycle().take(requests) {
            self.records += self.cluster.load.write_to_all(topic, &batch)?;
        }
        Ok(())
    }

    /// Returns the milliseconds from the new process's start.
    fn restart(&mut self, signal: Signal) -> Result<f64> {
        let batch = Shape::SINGLE.batch();
        self.cluster.brokers[0].signal(signal)?;
        self.cluster.restart(0)?;
        let (load, start) = (&self.cluster.load, self.cluster.brokers[0].started);
        load.await_brokers()?;
        load.count_records(&self.topics[0])?;
        self.records += load.write_to_all(&self.topics[0], &batch)?;
        let elapsed = start.elapsed();

        let stored = self.topics.iter().map(|it| load.count_records(it)).sum::<Result<u64>>()?;
        ensure!(stored == self.records, "{stored} of {} records are there", self.records);
        Ok(millis(elapsed))
    }
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
