//! ListTransactions and DescribeTransactions.

use klamm_wire::messages::list_transactions::ListTransactionsRequest as List;

use super::producer::Protocol::{Original, V2};
use super::producer::{ABORT, COMMIT, Producer, STRANGER, describe};
use crate::scenarios::prelude::*;

fn one_in_each_state(probe: &mut Probe) -> Result<[Producer; 4]> {
    let (topic, other) = (&probe.known_topic("topic", 2)?, &probe.known_topic("other", 1)?);
    let empty = Producer::started(probe, "empty", Original)?;
    let mut committed = Producer::started(probe, "committed", V2)?;
    let mut aborted = Producer::started(probe, "aborted", Original)?;
    let open = Producer::started(probe, "open", Original)?;
    for (topic, index) in [(topic, 1), (other, 0), (topic, 0)] {
        open.begin(probe, topic, index)?;
    }
    for (producer, outcome) in [(&mut committed, COMMIT), (&mut aborted, ABORT)] {
        producer.begin(probe, topic, 0)?;
        producer.finish(probe, outcome)?;
    }
    // So that every transaction has begun a millisecond ago or more.
    klamm_rig::wait::sleep(std::time::Duration::from_millis(2))?;
    Ok([empty, open, committed, aborted])
}

pub fn listing(probe: &mut Probe) -> Result<()> {
    let [empty, open, ..] = one_in_each_state(probe)?;
    for states in [
        &[][..],
        &["Ongoing"],
        &["Empty", "CompleteCommit", "CompleteAbort", "Empty"],
        &["PrepareCommit", "PrepareAbort", "PrepareEpochFence", "Dead"],
        &["ongoing", "ONGOING", "", "ongoing"],
        &["Unknown", "Ongoing"],
    ] {
        let request = List { state_filters: strings(states), ..default() };
        probe.check(&format!("states {states:?}"), &request);
    }
    let of = |producer_id_filters| List { producer_id_filters, ..default() };
    probe.check("two producers", &of(vec![open.id, empty.id]));
    probe.check("an unknown producer", &of(vec![STRANGER]));
    let request = List { state_filters: strings(&["Ongoing"]), ..of(vec![open.id, empty.id]) };
    probe.check("producers and a state", &request);
    if probe.version() >= 1 {
        for duration_filter in [-2, 0, batches::HOUR_MS, i64::MAX] {
            let request = List { duration_filter, ..default() };
            probe.check(&format!("older than {duration_filter}"), &request);
        }
    }
    if probe.version() >= 2 {
        for pattern in ["", ".*ted", "open", ".*-(open|empty)", "(?i).*OPEN", "(", ".*(?=open).*"] {
            let request = List { transactional_id_pattern: Some(pattern.into()), ..default() };
            probe.check(&format!("the pattern {pattern:?}"), &request);
        }
    }
    Ok(())
}

pub fn describing(probe: &mut Probe) -> Result<()> {
    let producers = one_in_each_state(probe)?;
    let names = producers.each_ref().map(|producer| &*producer.name);
    probe.check("each state", &describe(&names));
    probe.check("an unknown id", &describe(&[&probe.name("nobody")]));
    probe.check("an empty id", &describe(&[""]));
    probe.check("an id twice", &describe(&[names[1], names[1]]));
    probe.check("no ids", &describe(&[]));
    Ok(())
}
