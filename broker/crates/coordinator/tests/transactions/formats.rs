//! Stored formats. Apache Kafka 4.4's classes made the expected bytes, but for our own tag.

use klamm_coordinator::StateMachine;
use klamm_coordinator::transactions::{
    Outcome, Partitions, Producer, Protocol, Record, State, Transaction, TransactionCoordinator,
};
use klamm_wire::{ProducerEpoch, ProducerId};

const KEY: &str = "0000 000174";

fn bytes(hex: &str) -> Vec<u8> {
    let hex = hex.replace(' ', "");
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn decode(key: &str, value: &str) -> Result<Record, String> {
    let decoded = TransactionCoordinator::decode(&bytes(key), Some(&bytes(value)));
    decoded.map_err(|error| error.to_string())
}

fn assert_stored_as(transaction: Transaction, value: &str) {
    let record = Record("t".into(), Some(transaction));
    let encoded = TransactionCoordinator::encode(&record).unwrap();
    assert_eq!((&encoded.key[..], &encoded.value.unwrap()[..]), (&*bytes(KEY), &*bytes(value)));
    assert_eq!(decode(KEY, value), Ok(record));
}

fn empty() -> Transaction {
    Transaction {
        producer: Producer { id: ProducerId(7), epoch: ProducerEpoch(3) },
        previous: None,
        next_id: None,
        timeout_ms: 60_000,
        state: State::Empty,
        protocol: Protocol::Original,
        partitions: Partitions::default(),
        started_ms: -1,
        updated_ms: 2000,
    }
}

#[test]
fn a_transaction_is_stored_as_kafka_stores_it() {
    assert_stored_as(
        empty(),
        "0001 0000000000000007 0003 0000ea60 00 00 00000000000007d0 ffffffffffffffff 00",
    );
    let prepared = Transaction {
        next_id: Some(ProducerId(8)),
        state: State::Prepare(Outcome::Abort),
        protocol: Protocol::V2,
        partitions: Partitions::from_iter([("orders", 1)]),
        started_ms: 1000,
        ..empty()
    };
    assert_stored_as(
        prepared,
        "0001 0000000000000007 0003 0000ea60 03 02 076f7264657273 0200000001 00 \
         00000000000007d0 00000000000003e8 02 01080000000000000008 02020002",
    );
}

#[test]
fn the_previous_epoch_is_stored_under_a_tag_of_our_own() {
    let previous = Some(Producer { id: ProducerId(7), epoch: ProducerEpoch(2) });
    assert_stored_as(
        Transaction { previous, ..empty() },
        "0001 0000000000000007 0003 0000ea60 00 00 00000000000007d0 ffffffffffffffff \
         02 00080000000000000007 904e020002",
    );
}

#[test]
fn the_older_version_is_read_and_what_is_unknown_is_refused() {
    let with_state = |state| {
        format!("0000 0000000000000007 0003 0000ea60 {state} ffffffff 00000000000007d0 {:x}", -1i64)
    };
    assert_eq!(decode(KEY, &with_state("00")), Ok(Record("t".into(), Some(empty()))));
    assert!(decode(KEY, &with_state("06")).unwrap_err().contains("state 6 is unknown"));
    assert!(decode(KEY, &with_state("ff")).unwrap_err().contains("state -1 is unknown"));
    assert!(decode("0001 000174", &with_state("00")).unwrap_err().contains("type 1 is unknown"));
    assert!(decode(KEY, "0002 00").is_err());
}
