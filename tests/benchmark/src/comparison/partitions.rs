//! What many partitions cost three brokers that hold a replica of each.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_rig::process::{Process, Signal};
use klamm_rig::store_link::controller_in;
use klamm_rig::wait;

use super::sheet::{LINEAR, Sheet, Target, UNMOVED};
use super::start::millis;
use super::traffic::USUAL;
use crate::Options;
use crate::cluster::Cluster;
use crate::load::{Extent, Shape, Topic};

const BROKERS: usize = 3;
const PARTITIONS: usize = 50_000;
const PARTITIONS_EACH: usize = 500;
const TOPICS_PER_SAMPLE: usize = 5;
const WORK: &str = "50,000 partitions";
const FEWER: &str = "5,000";
/// Until the last high watermarks are told and checkpointed.
const SETTLING: Duration = Duration::from_secs(7);
const IDLING: Duration = Duration::from_secs(10);
const TURN: Extent = Extent { time: Duration::from_secs(2), bytes: 300 << 20 };

struct Figures {
    creation_cpu_s: f64,
    /// Beyond what an empty broker has.
    resident_mib: f64,
    idle_core_percent: f64,
    open_files: f64,
    /// Of a busy topic among the idle ones, in each round.
    cpu_us_per_record: Vec<f64>,
    failover_ms: f64,
}

pub fn measure(rounds: u32, options: &Options, sheet: &mut Sheet) -> Result<()> {
    let (few, many) = (hold(PARTITIONS / 10, rounds, options)?, hold(PARTITIONS, rounds, options)?);
    let mut alone = |name, most, figure| {
        sheet.alone(format_args!("{WORK}: {name}"), Target::AtMost(most), [figure]);
    };
    alone("resident KiB per idle replica", 10.0, many.resident_mib * 1024.0 / PARTITIONS as f64);
    alone("% of a core per idle broker", 5.0, many.idle_core_percent);
    alone("most open files of a broker, without sockets", 4096.0, many.open_files);
    alone("kill -9 of the controller until all are led, ms", 3000.0, many.failover_ms);

    let mut beside = |name, read: fn(&Figures) -> f64| {
        sheet.beside(format_args!("{WORK}: {name}"), FEWER, LINEAR, [(read(&many), read(&few))]);
    };
    beside("CPU s to create them, 500 at a time", |it| it.creation_cpu_s);
    beside("resident MiB per broker", |it| it.resident_mib);
    beside("% of a core per idle broker", |it| it.idle_core_percent);
    beside("failover, ms", |it| it.failover_ms);
    let busy = many.cpu_us_per_record.into_iter().zip(few.cpu_us_per_record);
    sheet.beside(format_args!("{WORK}: CPU µs per record of a busy topic"), FEWER, UNMOVED, busy);
    Ok(())
}

fn hold(partitions: usize, rounds: u32, options: &Options) -> Result<Figures> {
    let mut cluster = Cluster::of_klamm(BROKERS, "", options)?;
    let (load, empty_mib) = (&cluster.load, cluster.mean_per_broker(Process::resident_mib)?);
    eprintln!("{partitions} partitions: creating");
    let create = |number| load.create_topic(&format!("t{number}"), PARTITIONS_EACH, &[]);
    let (mut topics, creation_cpu): (Vec<_>, _) =
        cluster.cpu_of(|| (0..partitions / PARTITIONS_EACH).map(create).collect())?;
    eprintln!("{partitions} partitions: writing a record to each");
    let batch = Shape::SINGLE.batch();
    let mut open_files = 0;
    for some in topics.chunks(TOPICS_PER_SAMPLE) {
        some.iter().try_for_each(|topic| load.write_to_all(topic, &batch).map(drop))?;
        for broker in &cluster.brokers {
            open_files = open_files.max(broker.open_files()?.files);
        }
    }

    eprintln!("{partitions} partitions: idling");
    // Or the kernel would write all those files back in the middle of the busy topic's turns.
    rustix::fs::sync();
    wait::sleep(SETTLING)?;
    let ((), idle_cpu) = cluster.cpu_of(|| wait::sleep(IDLING))?;
    let resident_mib = cluster.mean_per_broker(Process::resident_mib)? - empty_mib;

    eprintln!("{partitions} partitions: producing");
    let busy_turn = |round| {
        cluster.with_topic(&format!("busy{round}"), USUAL.partitions, |topic| {
            // What the topic's creation set off is no cost of its records.
            wait::sleep(Duration::from_secs(1))?;
            let (sent, cpu) = cluster.cpu_of(|| load.produce(topic, USUAL, TURN))?;
            load.verify(topic, &sent)?;
            Ok(cpu.as_micros() as f64 / sent.records() as f64)
        })
    };
    let cpu_us_per_record = (0..rounds).map(busy_turn).collect::<Result<_>>()?;

    eprintln!("{partitions} partitions: failing over");
    Ok(Figures {
        creation_cpu_s: creation_cpu.as_secs_f64(),
        resident_mib,
        idle_core_percent: 100.0 * idle_cpu.div_duration_f64(IDLING) / BROKERS as f64,
        open_files: open_files as f64,
        cpu_us_per_record,
        failover_ms: fail_over(&mut cluster, &mut topics)?,
    })
}

/// The time until every partition has a living leader that answers, and one topic has taken a write.
fn fail_over(cluster: &mut Cluster, topics: &mut [Topic]) -> Result<f64> {
    let (victim, _) = controller_in(&cluster.store())?;
    let (batch, start) = (Shape::SINGLE.batch(), Instant::now());
    cluster.brokers[victim].signal(Signal::KILL)?;
    for topic in &mut *topics {
        cluster.load.await_successors(topic, (victim + 1) % BROKERS, victim)?;
        let stored = cluster.load.count_records(topic)?;
        ensure!(stored == PARTITIONS_EACH as u64, "{} has {stored} records left", topic.name);
    }
    cluster.load.write_to_all(&topics[0], &batch)?;
    Ok(millis(start.elapsed()))
}
