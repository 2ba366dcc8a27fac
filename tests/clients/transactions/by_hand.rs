//! What librdkafka cannot ask: other versions, other listeners, and an administrator's requests.

use klamm_coordinator::transactions::{Producer, partition_for};
use klamm_metadata::{OFFSETS_TOPIC, TRANSACTIONS_TOPIC};
use klamm_wire::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnTopic, AddPartitionsToTxnTopicResult,
    AddPartitionsToTxnTransaction,
};
use klamm_wire::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::end_txn::EndTxnRequest;
use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;
use klamm_wire::{ApiKey, BrokerId, ErrorCode, ProducerEpoch};

use super::{ID, coordinator, describe_at, wait_state};
use crate::harness::{Broker, Cluster, Connection, FOREVER_MS, Port, wait_for, wait_until};

fn init(connection: &mut Connection, id: &str) -> Result<Producer, ErrorCode> {
    let response = connection.call(&InitProducerIdRequest {
        transactional_id: Some(id.into()),
        transaction_timeout_ms: FOREVER_MS,
        ..Default::default()
    });
    let producer = Producer { id: response.producer_id, epoch: response.producer_epoch };
    response.error_code.is_ok().then_some(producer).ok_or(response.error_code)
}

/// In the fields of every version.
fn add(producer: Producer, partitions: &[(&str, i32)]) -> AddPartitionsToTxnRequest {
    let topic = |&(name, index): &(&str, i32)| AddPartitionsToTxnTopic {
        name: name.into(),
        partitions: vec![index],
    };
    let topics: Vec<_> = partitions.iter().map(topic).collect();
    AddPartitionsToTxnRequest {
        v3_and_below_transactional_id: ID.into(),
        v3_and_below_producer_id: producer.id,
        v3_and_below_producer_epoch: producer.epoch,
        v3_and_below_topics: topics.clone(),
        transactions: vec![AddPartitionsToTxnTransaction {
            transactional_id: ID.into(),
            producer_id: producer.id,
            producer_epoch: producer.epoch,
            verify_only: false,
            topics,
        }],
    }
}

fn codes(topics: &[AddPartitionsToTxnTopicResult]) -> Vec<ErrorCode> {
    let partitions = topics.iter().flat_map(|topic| &topic.results_by_partition);
    partitions.map(|partition| partition.partition_error_code).collect()
}

fn commit(Producer { id, epoch }: Producer) -> EndTxnRequest {
    let transactional_id = ID.into();
    EndTxnRequest { transactional_id, producer_id: id, producer_epoch: epoch, committed: true }
}

/// Moves the id's partition of the transactions topic to these brokers.
pub fn keep_the_coordinator_on(cluster: &Cluster, brokers: &[i32]) {
    let count = cluster.connect().topic(TRANSACTIONS_TOPIC).partitions.len();
    let partition_index = partition_for(ID, count).unwrap() as i32;
    let replicas = Some(brokers.iter().copied().map(BrokerId).collect());
    let partitions = vec![ReassignablePartition { partition_index, replicas }];
    let topics = vec![ReassignableTopic { name: TRANSACTIONS_TOPIC.into(), partitions }];
    cluster.connect().call(&AlterPartitionReassignmentsRequest { topics, ..Default::default() });
    cluster.wait_isr(TRANSACTIONS_TOPIC, partition_index, brokers);
}

#[test]
fn only_brokers_add_partitions_under_v2_and_each_end_raises_the_epoch() {
    let (mut broker, brokers) = (Broker::new(0, &[]), Port::reserve());
    let listeners = format!("listeners=CLIENT://{},INTERNAL://{brokers}", broker.port);
    broker.overrides.extend(
        [
            &listeners,
            "listener.security.protocol.map=CLIENT:PLAINTEXT,INTERNAL:PLAINTEXT",
            "inter.broker.listener.name=INTERNAL",
        ]
        .map(str::to_owned),
    );
    broker.start();
    let mut client = broker.connect();
    let mut leader = Connection::open(brokers.address());
    let producer = wait_for("a coordinator", || init(&mut client, ID).ok());
    let mut request = add(producer, &[(OFFSETS_TOPIC, 0)]);
    assert_eq!(client.call(&request).error_code, ErrorCode::CLUSTER_AUTHORIZATION_FAILED);

    // Each transaction of a request has its own answer.
    let mut verification = add(producer, &[(OFFSETS_TOPIC, 0), (OFFSETS_TOPIC, 1)]).transactions;
    verification[0].verify_only = true;
    request.transactions.append(&mut verification);
    let results = leader.call(&request).results_by_transaction;
    assert_eq!(codes(&results[0].topic_results), [ErrorCode::NONE]);
    assert_eq!(
        codes(&results[1].topic_results),
        [ErrorCode::NONE, ErrorCode::TRANSACTION_ABORTABLE]
    );

    for _attempt in 0..2 {
        let ended = wait_for("the markers", || {
            Some(client.call(&commit(producer))).filter(|it| !it.error_code.is_retriable())
        });
        assert_eq!((ended.error_code, ended.producer_epoch), (ErrorCode::NONE, ProducerEpoch(1)));
    }
    let late = leader.call(&request).results_by_transaction;
    assert_eq!(codes(&late[0].topic_results), [ErrorCode::PRODUCER_FENCED]);
}

#[test]
fn a_client_adds_all_of_its_partitions_or_none_and_is_refused_in_terms_that_it_knows() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let mut client = cluster[coordinator(&cluster)].connect();
    let (old, new) = (init(&mut client, ID).unwrap(), init(&mut client, ID).unwrap());
    let mut add = |version, producer, partitions: &[_]| {
        codes(&client.call_in(version, &add(producer, partitions)).results_by_topic_v3_and_below)
    };
    assert_eq!(
        add(3, new, &[("t", 0), ("t", 1), ("u", 0), (OFFSETS_TOPIC, 0)]),
        [
            ErrorCode::OPERATION_NOT_ATTEMPTED,
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            ErrorCode::UNKNOWN_TOPIC_OR_PARTITION,
            ErrorCode::TOPIC_AUTHORIZATION_FAILED
        ]
    );
    assert_eq!(add(2, old, &[("t", 0)]), [ErrorCode::PRODUCER_FENCED]);
    assert_eq!(add(1, old, &[("t", 0)]), [ErrorCode::INVALID_PRODUCER_EPOCH]);
    assert_eq!(client.call_in(2, &commit(old)).error_code, ErrorCode::PRODUCER_FENCED);
    assert_eq!(client.call_in(1, &commit(old)).error_code, ErrorCode::INVALID_PRODUCER_EPOCH);
    assert_eq!(describe_at(&cluster, 0).transaction_state, "Empty");
}

/// Under the original protocol, and once the markers of the last transaction are written.
fn begin(connection: &mut Connection, producer: Producer) {
    wait_until("the partition to be added", || {
        let added = connection.call_in(3, &add(producer, &[("t", 0)]));
        codes(&added.results_by_topic_v3_and_below) == [ErrorCode::NONE]
    });
}

/// The transaction must stay open.
fn commit_late(mut connection: Connection, producer: Producer, cluster: &Cluster) {
    connection.send_in(4, &commit(producer));
    assert_eq!(connection.read_until_closed(), [0_u8; 0]);
    wait_state(cluster, "Ongoing");
}

#[test]
fn an_end_that_arrives_after_its_retry_does_not_end_the_next_transaction() {
    let cluster = Cluster::single(&[]);
    cluster.create_topic("t", 1, &[]);
    let mut given_up = cluster[coordinator(&cluster)].connect();
    let producer = init(&mut given_up, ID).unwrap();
    begin(&mut given_up, producer);
    let mut client = cluster.connect();
    assert_eq!(client.call_in(4, &commit(producer)).error_code, ErrorCode::NONE);
    begin(&mut client, producer);

    commit_late(given_up, producer, &cluster);
    let abort = EndTxnRequest { committed: false, ..commit(producer) };
    assert_eq!(client.call_in(4, &abort).error_code, ErrorCode::NONE);
    wait_state(&cluster, "CompleteAbort");
}

#[test]
fn a_new_coordinator_takes_an_end_only_from_a_connection_that_is_newer_than_itself() {
    let cluster = Cluster::of_three(&[]);
    cluster.create_topic("t", 1, &[]);
    keep_the_coordinator_on(&cluster, &[0]);
    let (mut client, mut given_up) = (cluster[0].connect(), cluster[1].connect());
    given_up.topic("t");
    let producer = wait_for("a coordinator", || init(&mut client, ID).ok());
    begin(&mut client, producer);
    keep_the_coordinator_on(&cluster, &[1]);
    wait_until("the next coordinator", || describe_at(&cluster, 1).transaction_state == "Ongoing");

    commit_late(given_up, producer, &cluster);
    assert_eq!(cluster[1].connect().call_in(4, &commit(producer)).error_code, ErrorCode::NONE);
    wait_state(&cluster, "CompleteCommit");
}

#[test]
fn v2_is_offered_and_two_phase_commit_is_not() {
    let request = ApiVersionsRequest {
        client_software_name: "by-hand".into(),
        client_software_version: "1".into(),
        ..Default::default()
    };
    let offered = Cluster::single(&[]).connect().call(&request);
    let feature = offered.finalized_features.iter().find(|it| it.name == "transaction.version");
    assert_eq!(feature.unwrap().max_version_level, 2);
    let init = offered.api_keys.iter().find(|api| api.api_key == ApiKey::INIT_PRODUCER_ID);
    assert_eq!(init.unwrap().max_version, 5, "version 6 asks for two-phase commit");
}

#[test]
fn ids_survive_a_restart_and_then_expire() {
    let mut cluster = Cluster::single(&[]);
    let producer = init(&mut cluster[coordinator(&cluster)].connect(), ID).unwrap();
    cluster[0].kill();
    cluster[0].start();
    assert_eq!(wait_state(&cluster, "Empty").producer_id, producer.id);
    let list = |cluster: &Cluster| {
        wait_for("every partition to load", || {
            let listed = cluster.connect().call(&ListTransactionsRequest::default());
            listed.error_code.is_ok().then_some(listed.transaction_states)
        })
    };
    assert_eq!(list(&cluster).iter().map(|it| &it.transactional_id).collect::<Vec<_>>(), [ID]);

    cluster[0].stop();
    cluster[0].overrides.push("transactional.id.expiration.ms=1".into());
    cluster[0].start();
    wait_until("the id to expire", || list(&cluster).is_empty());
    assert_eq!(describe_at(&cluster, 0).error_code, ErrorCode::TRANSACTIONAL_ID_NOT_FOUND);
}

#[test]
fn without_memory_new_ids_are_refused_and_old_ones_carry_on() {
    let cluster = Cluster::single(&[
        "transaction.memory.max.bytes=100000",
        "transaction.state.log.num.partitions=1",
    ]);
    cluster.create_topic("t", 1, &[]);
    let mut client = cluster[coordinator(&cluster)].connect();
    init(&mut client, ID).unwrap();
    let refusal = (0..1000).find_map(|number| init(&mut client, &format!("id-{number}")).err());
    assert_eq!(refusal, Some(ErrorCode::COORDINATOR_NOT_AVAILABLE));
    cluster[0].wait_output("transaction.memory.max.bytes");

    let producer = init(&mut client, ID).unwrap();
    let added = client.call_in(3, &add(producer, &[("t", 0)])).results_by_topic_v3_and_below;
    assert_eq!(codes(&added), [ErrorCode::NONE]);
    assert_eq!(client.call_in(4, &commit(producer)).error_code, ErrorCode::NONE);
}

#[test]
fn a_transaction_that_has_filled_its_record_can_still_be_aborted() {
    let cluster = Cluster::single(&["message.max.bytes=200"]);
    cluster.create_topic("t", 40, &[]);
    let mut client = cluster[coordinator(&cluster)].connect();
    let producer = init(&mut client, ID).unwrap();
    let refused = (0..40).find(|&index| {
        let added = client.call_in(3, &add(producer, &[("t", index)]));
        codes(&added.results_by_topic_v3_and_below) != [ErrorCode::NONE]
    });
    assert!(refused > Some(0), "{refused:?}");
    assert_eq!(describe_at(&cluster, 0).transaction_state, "Ongoing");
    wait_for("a successor", || init(&mut client, ID).ok());
}
