//! Throughput and memory under Kafka's own perf tools.

use std::time::Duration;

use anyhow::{Result, ensure};
use klamm_rig::process::Process;

use super::duel::{Duel, Turn};
use super::sheet::{NOT_BELOW, Sheet};
use super::traffic::TWENTIETH;
use crate::load::RECORD_BYTES;
use crate::tools::Tools;

const PARTITIONS: usize = 6;
/// With replicas.
const TURN_RECORDS: u64 = 450_000;
const CONSUME_PASSES: u64 = 2;

struct Figures {
    produce_mib_per_second: f64,
    consume_mib_per_second: f64,
    cpu_us_per_record: f64,
    peak_resident_mib: f64,
}

pub fn measure(duel: &mut Duel, sheet: &mut Sheet) -> Result<()> {
    let (work, mut tools) =
        (format!("RF {}, perf tools", duel.brokers()), Tools::start(duel.options)?);
    // Kafka's warm-up also warms the clients' JVM.
    let cost = |figures: &Figures| figures.cpu_us_per_record;
    let rounds = duel.alternate(&work, cost, |turn| take_turn(&mut tools, turn))?;
    let mut row = |name, target, read: fn(&Figures) -> f64| {
        sheet.beside_kafka(format_args!("{work}: {name}"), target, &rounds, read);
    };
    row("produce, MiB/s", NOT_BELOW, |it| it.produce_mib_per_second);
    row("consume, MiB/s", NOT_BELOW, |it| it.consume_mib_per_second);
    row("peak resident MiB per broker", TWENTIETH, |it| it.peak_resident_mib);
    Ok(())
}

fn take_turn(tools: &mut Tools, Turn { cluster, name, .. }: Turn) -> Result<Figures> {
    let records = TURN_RECORDS / cluster.size() as u64;
    cluster.with_topic(&name, PARTITIONS, |topic| {
        cluster.reset_peaks()?;
        let (produced, cpu) = cluster.cpu_of(|| tools.produce(cluster, &name, records))?;
        let (acknowledged, stored) = (produced.records, cluster.load.count_records(topic)?);
        ensure!(
            [acknowledged, stored] == [records; 2],
            "of {records} records, {acknowledged} were acknowledged and {stored} stored"
        );
        let mut fetch_time = Duration::ZERO;
        for pass in 0..CONSUME_PASSES {
            let consumed =
                tools.consume(cluster, &name, &format!("{name}-pass-{pass}"), records)?;
            ensure!(
                consumed.records == records,
                "{} of {records} records came back",
                consumed.records
            );
            fetch_time += consumed.fetch_time;
        }
        let record_mib = RECORD_BYTES as f64 / f64::from(1 << 20);
        let read_mib = (records * CONSUME_PASSES) as f64 * record_mib;
        Ok(Figures {
            produce_mib_per_second: produced.records_per_second * record_mib,
            consume_mib_per_second: read_mib / fetch_time.as_secs_f64(),
            cpu_us_per_record: cpu.as_micros() as f64 / records as f64,
            peak_resident_mib: cluster.mean_per_broker(Process::peak_resident_mib)?,
        })
    })
}
