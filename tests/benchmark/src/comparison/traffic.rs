//! Throughput, CPU, memory and latency under the light generator.

use std::time::Duration;

use anyhow::Result;
use klamm_rig::process::Process;
use klamm_wire::batch::Compression;

use super::duel::{Duel, Turn};
use super::sheet::{NOT_BELOW, Sheet, Target};
use crate::cluster::Contender;
use crate::load::{BareLoop, Extent, Latencies, Sent, Shape, Traffic};
use crate::report::{Pair, median};

/// Four producers' connections to three leaders, each with the Java producer's requests in flight.
pub const USUAL: Traffic =
    Traffic { shape: Shape::USUAL, partitions: 12, connections: 12, in_flight: 5 };
const SMALL: Traffic =
    Traffic { shape: Shape::SINGLE, partitions: 12, connections: 64, in_flight: 1 };
const LARGE: Traffic = Traffic { shape: Shape::LARGE, partitions: 4, connections: 4, in_flight: 2 };

const TURN: Duration = Duration::from_secs(2);
const LATENCY_TURN: Duration = Duration::from_secs(4);
const WARM_UP_STRETCH: u32 = 2;
/// With replicas. Below what makes Linux start to write a page cache back, so no turn times the disk.
const TURN_BYTES: usize = 1500 << 20;
/// Reading is several times faster than writing, and one pass would be too short to time.
const READ_PASSES: u32 = 3;

const TWICE: Target = Target::AtLeast(2.0);
const HALF: Target = Target::AtMost(0.5);
pub const TWENTIETH: Target = Target::AtMost(0.05);
const NEAR_THE_LIMIT: Target = Target::AtLeast(0.8);

/// CPU is that of all brokers together, and bytes are those of the records' values.
struct Figures {
    records_per_second: f64,
    produce_mib_per_second: f64,
    consume_mib_per_second: f64,
    cpu_us_per_record: f64,
    peak_resident_mib: f64,
}

pub fn replicated(duel: &mut Duel, sheet: &mut Sheet) -> Result<()> {
    let work = "RF 3, 16 KiB batches";
    let rounds = compare(duel, work, USUAL)?;
    let mut row = |name, target, read: fn(&Figures) -> f64| {
        sheet.beside_kafka(format_args!("{work}: {name}"), target, &rounds, read);
    };
    row("produce, MiB/s", TWICE, |it| it.produce_mib_per_second);
    row("CPU µs per record", HALF, |it| it.cpu_us_per_record);
    row("peak resident MiB per broker", TWENTIETH, |it| it.peak_resident_mib);

    let kafkas_top = median(rounds.iter().map(|round| round.kafka.records_per_second));
    small_requests(duel, sheet)?;
    latency(duel, kafkas_top / 2.0, sheet)
}

pub fn single(duel: &mut Duel, sheet: &mut Sheet) -> Result<()> {
    small_requests(duel, sheet)?;
    for (name, codec) in [("lz4", Compression::Lz4), ("zstd", Compression::Zstd)] {
        let traffic = Traffic { shape: Shape { codec, ..Shape::USUAL }, ..USUAL };
        let work = format!("RF 1, {name} batches");
        note_rates(&work, &compare(duel, &work, traffic)?, sheet);
    }
    large_batches(duel, sheet)
}

pub fn encrypted(duel: &mut Duel, sheet: &mut Sheet) -> Result<()> {
    let work = format!("RF {}, TLS", duel.brokers());
    note_rates(&work, &compare(duel, &work, USUAL)?, sheet);
    Ok(())
}

fn small_requests(duel: &mut Duel, sheet: &mut Sheet) -> Result<()> {
    let work = format!("RF {}, one 100 B record a request", duel.brokers());
    let rounds = compare(duel, &work, SMALL)?;
    sheet.beside_kafka(format!("{work}: requests/s"), TWICE, &rounds, |it| it.records_per_second);
    sheet.beside_kafka(format!("{work}: CPU µs each"), HALF, &rounds, |it| it.cpu_us_per_record);
    Ok(())
}

fn large_batches(duel: &mut Duel, sheet: &mut Sheet) -> Result<()> {
    let (work, folder) = ("RF 1, 1 MiB batches", duel.options.scratch_folder()?);
    let mut bare = Vec::new();
    let rounds = duel.alternate(work, cpu_cost, |turn| {
        if matches!(turn.cluster.contender, Contender::Klamm) {
            bare.push(BareLoop::run(folder.path(), LARGE, extent(&turn), READ_PASSES)?);
        }
        take_turn(&turn, LARGE)
    })?;
    note_rates(work, &rounds, sheet);
    let name = format_args!("{work}: peak resident MiB");
    sheet.beside_kafka(name, TWENTIETH, &rounds, |it| it.peak_resident_mib);

    let bare = &bare[bare.len() - rounds.len()..];
    let mut row = |name, read: fn(&Figures) -> f64, time: fn(&BareLoop) -> Duration| {
        let limits = bare.iter().map(|it| mib_per_second(&it.sent, LARGE, time(it)));
        let figures = rounds.iter().map(|round| read(&round.klamm)).zip(limits);
        sheet.beside(format_args!("{work}: {name}"), "bare loop", NEAR_THE_LIMIT, figures);
    };
    row("produce, MiB/s", |it| it.produce_mib_per_second, |it| it.sent.time);
    row("consume, MiB/s", |it| it.consume_mib_per_second, |it| it.read_time);
    Ok(())
}

fn latency(duel: &mut Duel, records_per_second: f64, sheet: &mut Sheet) -> Result<()> {
    let work = format!("RF 3, end to end at {records_per_second:.0} records/s");
    let median_ms = |latencies: &Latencies| latencies.percentile_ms(50.0);
    let rounds = duel.alternate(&work, median_ms, |Turn { cluster, name, .. }| {
        cluster.with_topic(&name, USUAL.partitions, |topic| {
            cluster.load.pace(topic, USUAL.shape, records_per_second, LATENCY_TURN)
        })
    })?;
    for percent in [99.0, 99.9] {
        let name = format_args!("{work}: p{percent}, ms");
        sheet.beside_kafka(name, HALF, &rounds, |it| it.percentile_ms(percent));
    }
    Ok(())
}

fn note_rates(work: &str, rounds: &[Pair<Figures>], sheet: &mut Sheet) {
    let mut row = |name, read: fn(&Figures) -> f64| {
        sheet.beside_kafka(format_args!("{work}: {name}, MiB/s"), NOT_BELOW, rounds, read);
    };
    row("produce", |it| it.produce_mib_per_second);
    row("consume", |it| it.consume_mib_per_second);
}

fn compare(duel: &mut Duel, work: &str, traffic: Traffic) -> Result<Vec<Pair<Figures>>> {
    duel.alternate(work, cpu_cost, |turn| take_turn(&turn, traffic))
}

fn cpu_cost(figures: &Figures) -> f64 {
    figures.cpu_us_per_record
}

fn extent(turn: &Turn) -> Extent {
    let stretch = if turn.warms_kafka { WARM_UP_STRETCH } else { 1 };
    Extent { time: TURN * stretch, bytes: TURN_BYTES / turn.cluster.size() }
}

/// Fills a new topic, and reads it back.
fn take_turn(turn: &Turn, traffic: Traffic) -> Result<Figures> {
    let cluster = turn.cluster;
    cluster.with_topic(&turn.name, traffic.partitions, |topic| {
        cluster.reset_peaks()?;
        let (sent, cpu) = cluster.cpu_of(|| cluster.load.produce(topic, traffic, extent(turn)))?;
        cluster.load.verify(topic, &sent)?;
        let passes = (0..READ_PASSES).map(|_| cluster.load.time_reading(topic, &sent));
        let read_time = passes.sum::<Result<Duration>>()? / READ_PASSES;
        let records = sent.records() as f64;
        Ok(Figures {
            records_per_second: records / sent.time.as_secs_f64(),
            produce_mib_per_second: mib_per_second(&sent, traffic, sent.time),
            consume_mib_per_second: mib_per_second(&sent, traffic, read_time),
            cpu_us_per_record: cpu.as_micros() as f64 / records,
            peak_resident_mib: cluster.mean_per_broker(Process::peak_resident_mib)?,
        })
    })
}

fn mib_per_second(sent: &Sent, traffic: Traffic, time: Duration) -> f64 {
    let bytes = sent.records() as f64 * traffic.shape.record_bytes as f64;
    bytes / f64::from(1 << 20) / time.as_secs_f64()
}
