//! What a scrape costs with many partitions that groups lag in, and what clients feel of it.

use std::net::SocketAddr;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use klamm_rig::{http, wait};

use super::sheet::{Sheet, Target};
use super::start::millis;
use super::traffic::USUAL;
use crate::Options;
use crate::cluster::Cluster;
use crate::load::Shape;

const PARTITIONS: usize = 10_000;
const PARTITIONS_EACH: usize = 500;
const RECORDS_PER_SECOND: f64 = 30_000.0;
const TURN: Duration = Duration::from_secs(4);
/// Far more often than a Prometheus would, so that a turn has several.
const INTERVAL: Duration = Duration::from_secs(1);
const LIMIT: Duration = Duration::from_secs(30);

pub fn measure(rounds: u32, options: &Options, sheet: &mut Sheet) -> Result<()> {
    [1, 3].into_iter().try_for_each(|brokers| measure_on(brokers, rounds, options, sheet))
}

fn measure_on(brokers: usize, rounds: u32, options: &Options, sheet: &mut Sheet) -> Result<()> {
    let cluster = Cluster::of_klamm(brokers, "", options)?;
    for name in (0..PARTITIONS / PARTITIONS_EACH).map(|number| format!("t{number}")) {
        let topic = cluster.load.create_topic(&name, PARTITIONS_EACH, &[])?;
        cluster.load.write_to_all(&topic, &Shape::SINGLE.batch())?;
        cluster.load.form_groups(&[name], &topic)?;
    }
    rustix::fs::sync();
    let listeners: Vec<_> = cluster.addresses.iter().map(|it| it.second).collect();
    let first_ms = scrape_all(&listeners)?;

    let stall_ms = |name: String| {
        cluster.with_topic(&name, USUAL.partitions, |topic| {
            Ok(cluster.load.pace(topic, USUAL.shape, RECORDS_PER_SECOND, TURN)?.percentile_ms(99.9))
        })
    };
    let (mut scrape_ms, mut stalls) = (Vec::new(), Vec::new());
    for round in 0..rounds {
        let scrape_on = || {
            let scrapes = (0..TURN.as_secs())
                .map(|_| wait::sleep(INTERVAL).and_then(|()| scrape_all(&listeners)));
            scrapes.collect::<Result<Vec<_>>>()
        };
        let (scraped, times) = thread::scope(|scope| {
            let scraper = scope.spawn(scrape_on);
            (stall_ms(format!("scraped{round}")), scraper.join().expect("it does not panic"))
        });
        scrape_ms.extend(times?);
        stalls.push((scraped?, stall_ms(format!("quiet{round}"))?));
    }

    let work = format!("RF {brokers}, 10,000 partitions");
    sheet.alone(format_args!("{work}: the first scrape, ms"), Target::AtMost(100.0), [first_ms]);
    sheet.alone(format_args!("{work}: a scrape under load, ms"), Target::AtMost(100.0), scrape_ms);
    let name = format_args!("{work}: clients' p99.9 with scrapes, ms");
    sheet.beside(name, "none", Target::AtMost(2.0), stalls);
    Ok(())
}

/// Scrapes one broker after the other, and returns the time of the slowest.
fn scrape_all(listeners: &[SocketAddr]) -> Result<f64> {
    let (mut slowest, mut lags) = (Duration::ZERO, 0);
    for &listener in listeners {
        let start = Instant::now();
        let (_, page) = http::get(listener, "/metrics", LIMIT)?;
        slowest = slowest.max(start.elapsed());
        lags += page.matches("\nkafka_consumergroup_lag{").count();
    }
    ensure!(lags == PARTITIONS, "the brokers report a lag in {lags} partitions");
    Ok(millis(slowest))
}
