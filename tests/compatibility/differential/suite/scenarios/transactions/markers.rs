//! WriteTxnMarkers, as a coordinator or an administrator sends it.

use klamm_wire::messages::write_txn_markers::*;

use super::producer::Protocol::Original;
use super::producer::{ABORT, COMMIT, Producer, STRANGER};
use crate::scenarios::idempotence::describe_producers;
use crate::scenarios::prelude::*;

const COORDINATOR_EPOCH: i32 = 5;

pub fn marker(of: &Producer, commits: bool, rows: &[(&Topic, i32, ())]) -> WriteTxnMarkersRequest {
    let topics = by_topic(
        rows,
        |index, ()| index,
        |topic, partition_indexes| WritableTxnMarkerTopic {
            name: topic.name,
            partition_indexes,
            ..Default::default()
        },
    );
    let marker = WritableTxnMarker {
        producer_id: of.id,
        producer_epoch: of.epoch,
        transaction_result: commits,
        topics,
        coordinator_epoch: COORDINATOR_EPOCH,
        transaction_version: 0,
    };
    WriteTxnMarkersRequest { markers: vec![marker] }
}

pub fn writing(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.known_topic("topic", 2)?, &probe.unknown_topic());
    let producer = &Producer::started(probe, "id", Original)?;
    let (stranger, here) = (&Producer { id: STRANGER, ..producer.clone() }, &[(topic, 0, ())]);
    let under_v2 = |request| {
        with(request, |it: &mut WriteTxnMarkersRequest| {
            it.markers[0].transaction_version = 2;
        })
    };
    let from = |epoch| {
        with(marker(producer, ABORT, here), |it| {
            it.markers[0].coordinator_epoch = epoch;
        })
    };
    let two = with(marker(producer, ABORT, &[(topic, 1, ())]), |it| {
        it.markers.extend(marker(stranger, ABORT, &[(topic, 1, ())]).markers);
    });
    producer.append(probe, topic, 0)?;
    for (case, request) in [
        ("an earlier epoch", marker(&producer.shifted(-1), ABORT, here)),
        ("the transaction's epoch under v2", under_v2(marker(producer, ABORT, here))),
        ("an abort", marker(producer, ABORT, here)),
        ("its retry", marker(producer, ABORT, here)),
        ("an earlier coordinator", from(COORDINATOR_EPOCH - 1)),
        ("an administrator", from(-1)),
        ("the other outcome", marker(producer, COMMIT, here)),
        ("a later epoch under v2", under_v2(marker(&producer.shifted(1), COMMIT, here))),
        ("a retry under v2", under_v2(marker(&producer.shifted(1), COMMIT, here))),
        ("an unknown producer", marker(stranger, ABORT, here)),
        ("two markers", two),
    ] {
        probe.check(case, &request);
        probe.check(&format!("after {case}"), &describe_producers(here));
    }
    let request = with(fetch(&[(topic, 0, 0)]), |it| it.isolation_level = 1);
    probe.check("the log", &request);
    for (case, rows) in [
        ("unknown partitions", &[(topic, 1, ()), (topic, 2, ()), (topic, -1, ())][..]),
        ("unknown and invalid topics", &[(unknown, 0, ()), (&Topic::invalid(), 0, ())]),
        ("the offsets topic", &[(&Topic::without_id("__consumer_offsets"), 0, ())]),
        ("no topics", &[]),
    ] {
        probe.check(case, &marker(producer, ABORT, rows));
    }
    probe.check("no markers", &WriteTxnMarkersRequest::default());
    Ok(())
}
