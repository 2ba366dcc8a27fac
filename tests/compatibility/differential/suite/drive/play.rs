//! Plays every scenario, in every version, against one side.

use std::fmt::Write;
use std::sync::Mutex;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use klamm_wire::ApiKey;
use klamm_wire::messages::api_versions::ApiVersion;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::list_groups::ListGroupsRequest;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;

use super::cluster::{Cluster, Make};
use super::probe::{Probe, Step};
use super::requests;
use crate::scenarios::{Scenario, Stage};

/// Scenarios mostly wait, so more of them run at once than there are cores.
const WORKERS: usize = 6;

/// One scenario in one version.
pub struct Transcript {
    pub scenario: &'static str,
    pub version: i16,
    pub steps: Vec<Step>,
    pub failure: Option<anyhow::Error>,
}

/// Both sides' transcripts are in the same order.
pub struct Side {
    pub advertised: Vec<ApiVersion>,
    pub transcripts: Vec<Transcript>,
}

pub fn all(make: Make, scenarios: &[Scenario]) -> Result<Side> {
    let cluster = Cluster::start(make)?;
    let side = all_stages(&cluster, scenarios);
    cluster.ensure_running()?;
    let side = side.with_context(|| format!("{make:?} failed"))?;
    fs::write(cluster.folder.join("transcript.txt"), render(&side.transcripts)?)?;
    Ok(side)
}

fn all_stages(cluster: &Cluster, scenarios: &[Scenario]) -> Result<Side> {
    let mut host = Probe::new(cluster, "", 0, (ApiKey::API_VERSIONS, 0));
    await_brokers(&mut host)?;
    let markers = (0..WORKERS).map(|worker| Ok(host.topic(&format!("marker{worker}"), 1)?.name));
    let markers = markers.collect::<Result<Vec<_>>>()?;
    await_coordinators(&mut host)?;
    // Kafka gives a new cluster this default of its own accord.
    let mut configurer = Probe::new(cluster, &markers[0], 0, (ApiKey::API_VERSIONS, 0));
    configurer.configure(requests::BROKER, "", "min.insync.replicas", "1")?;
    let advertised = host.call(&requests::api_versions())?.api_keys;

    let mut transcripts = Vec::new();
    for stage in [Stage::Shared, Stage::Alone, Stage::TwoBrokers, Stage::Last] {
        let staged = scenarios.iter().filter(|scenario| scenario.stage == stage);
        let runs =
            staged.flat_map(|scenario| scenario.versions.clone().map(move |v| (scenario, v)));
        let runs: Vec<_> = (transcripts.len() + 1..).zip(runs).collect();
        if stage >= Stage::TwoBrokers && !runs.is_empty() && cluster.size() == 1 {
            cluster.add_broker()?;
            await_brokers(&mut host)?;
        }
        let workers = if matches!(stage, Stage::Alone | Stage::Last) { 1 } else { WORKERS };
        transcripts.extend(concurrently(cluster, &markers[..workers], runs));
    }
    Ok(Side { advertised, transcripts })
}

fn concurrently(
    cluster: &Cluster,
    markers: &[String],
    runs: Vec<(usize, (&Scenario, i16))>,
) -> Vec<Transcript> {
    let (runs, done) = (Mutex::new(runs.into_iter()), Mutex::new(Vec::new()));
    let next = || runs.lock().unwrap().next();
    let work = |marker: &str| {
        while let Some((run, (scenario, version))) = next() {
            let mut probe = Probe::new(cluster, marker, run, (scenario.api, version));
            let outcome = (scenario.play)(&mut probe);
            let (steps, failure) = probe.into_steps();
            let failure = failure.or(outcome.err());
            let transcript = Transcript { scenario: scenario.name, version, steps, failure };
            done.lock().unwrap().push((run, transcript));
        }
    };
    thread::scope(|scope| {
        for marker in markers {
            scope.spawn(|| work(marker));
        }
    });
    let mut done = done.into_inner().unwrap();
    done.sort_by_key(|(run, _)| *run);
    done.into_iter().map(|(_, transcript)| transcript).collect()
}

fn await_brokers(host: &mut Probe) -> Result<()> {
    let size = host.cluster.size();
    for broker in (0..size).rev() {
        host.talk_to(broker);
        host.until("all brokers to be listed", &requests::metadata(&[]), |response| {
            response.brokers.len() == size && response.controller_id.known().is_some()
        })?;
    }
    Ok(())
}

/// Kafka makes its internal topics, and fetches producer ids, only when they are first needed.
fn await_coordinators(host: &mut Probe) -> Result<()> {
    for kind in [0, 1] {
        host.until("a coordinator", &requests::find_coordinator(kind, &["any"]), |response| {
            response.coordinators[0].error_code.is_ok()
        })?;
    }
    // A request for a group in each partition of the offsets topic.
    for group in ["a", "b"] {
        host.until("groups to load", &requests::fetch_offsets(group, None), |response| {
            response.groups[0].error_code.is_ok()
        })?;
    }
    host.until("transactions to load", &ListTransactionsRequest::default(), |response| {
        response.error_code.is_ok()
    })?;
    let listed = host.call(&ListGroupsRequest::default())?;
    ensure!(listed.error_code.is_ok(), "cannot list groups: {}", listed.error_code);
    host.until("a producer id", &InitProducerIdRequest::default(), |response| {
        response.error_code.is_ok()
    })?;
    Ok(())
}

fn render(transcripts: &[Transcript]) -> Result<String> {
    let mut text = String::new();
    for Transcript { scenario, steps, .. } in transcripts {
        for Step { case, api, version, answer } in steps {
            writeln!(text, "{scenario}: {case} ({api} v{version}): {answer}")?;
        }
    }
    Ok(text)
}
