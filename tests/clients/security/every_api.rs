//! No API serves a client that has not authenticated, or one without rights.

use std::collections::BTreeSet;

use klamm_metadata::access::{Direction, Operation};
use klamm_security::scram::Hash;
use klamm_wire::ApiKey;
use rdkafka::producer::{BaseRecord, Producer};

use super::admin::{allow, apply, errors, set_password, set_quota};
use super::guarded::{AUTHORIZER, Guarded};
use super::rows::{self, NAME, Outcome, Row};
use crate::harness::requests::{EARLIEST, LATEST, batch, list_offset};
use crate::harness::{FOREVER_MS, PATIENCE, wait_until};

/// What every row that reads tells a super user.
fn state(guarded: &Guarded, rows: &[Row]) -> Vec<String> {
    let mut admin = guarded.cluster.connect();
    let bounds = [EARLIEST, LATEST].map(|it| format!("{:?}", admin.call(&list_offset(NAME, it))));
    let reads = rows.iter().filter(|row| row.shows_state).map(|row| {
        admin.write(&row.frame);
        let response = (row.read)(admin.read_frame());
        assert!(errors(&response).is_empty(), "{}: {response}", row.key);
        response
    });
    reads.chain(bounds).collect()
}

#[test]
fn every_api_refuses_strangers_and_users_without_rights_and_nothing_changes() {
    let guarded = Guarded::start("SASL_PLAINTEXT", &[AUTHORIZER]);
    let cluster = &guarded.cluster;
    cluster.create_topic(NAME, 1, &[]);
    cluster.connect().append(NAME, 1, &batch(&["record"]));
    cluster.coordinator(NAME);
    wait_until("an offset", || errors(&cluster.connect().call(&rows::commit(1))).is_empty());
    let producer = cluster.transactional_producer(NAME, FOREVER_MS as u32);
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<str, str>::to(NAME).partition(0).payload("open")).unwrap();
    producer.flush(PATIENCE).unwrap();
    apply(cluster.connect(), &allow(NAME, Operation::All, NAME));
    apply(cluster.connect(), &set_password(NAME, Hash::Sha256, "password"));
    apply(cluster.connect(), &set_quota(("user", NAME), Direction::Fetch, Some(1e9)));

    let open = cluster.connect().call(&rows::describe_transaction()).transaction_states.remove(0);
    let rows = rows::all(open.producer_id, open.producer_epoch);
    let advertised = guarded.stranger().call(&rows::api_versions()).api_keys;
    let served: BTreeSet<_> = advertised
        .iter()
        .map(|it| it.api_key)
        .chain([ApiKey::CONTROL, ApiKey::DESCRIBE_BACKLOGS])
        .collect();
    assert_eq!(
        rows.iter().map(|row| row.key).collect::<BTreeSet<_>>(),
        served,
        "each API needs a row"
    );

    let before = state(&guarded, &rows);
    for Row { key, frame, read, outcome, .. } in &rows {
        let mut stranger = guarded.stranger();
        stranger.write(frame);
        let precedes_login = matches!(*key, ApiKey::API_VERSIONS | ApiKey::SASL_HANDSHAKE);
        assert_eq!(stranger.is_answered(), precedes_login, "{key} from a stranger");
        if !precedes_login {
            stranger.assert_closed();
        }

        let mut user = guarded.plain_login("ann");
        user.write(frame);
        let expected = match outcome {
            Outcome::Closed => {
                user.assert_closed();
                continue;
            }
            Outcome::Refused(code) => vec![format!("{code:?}")],
            Outcome::Harmless => Vec::new(),
        };
        let response = read(user.read_frame());
        assert_eq!(errors(&response), expected, "{key}: {response}");
        assert!(!expected.is_empty() || !response.contains(NAME), "{key}: {response}");
    }
    assert_eq!(state(&guarded, &rows), before);
    producer.commit_transaction(PATIENCE).unwrap();
}
