//! Listeners with certificates.

use std::time::SystemTime;

use klamm_metadata::access::Operation;
use klamm_security::sasl::Mechanism;
use klamm_security::{Certificate, Dialer, TlsOptions};

use super::admin::{allow, apply, errors};
use super::certificates::{Ca, KEYSTORE, Stores, TRUSTSTORE};
use super::guarded::{AUTHORIZER, Guarded, PASSWORD, Session, guard, login};
use crate::harness::requests::{batch, fetch, metadata, produce};
use crate::harness::{Broker, assert_mentions, wait_for, wait_until};

fn start(protocol: &str, settings: &[&str]) -> (Guarded, Ca, Stores) {
    let ca = Ca::new();
    let stores = Stores::new(&ca, &ca.issue("broker", None, 1));
    (Guarded::start(protocol, &stores.settings(settings)), ca, stores)
}

fn expiry(guarded: &Guarded, store: &str) -> f64 {
    guarded.cluster[0].metric("klamm_certificate_expiry_timestamp_seconds", store)
}

fn seconds(certificate: &Certificate) -> f64 {
    certificate.not_after.duration_since(SystemTime::UNIX_EPOCH).unwrap().as_secs_f64()
}

#[test]
fn new_certificates_are_served_while_open_connections_carry_on() {
    let (guarded, old, stores) = start("SSL", &["ssl.client.auth=required"]);
    let new = Ca::new();
    let [with_old, with_new] = [&old, &new].map(|ca| ca.dialer(Some(&ca.issue("ann", None, 1))));
    let mut open = Session::open(&guarded.port, &with_old).unwrap();
    assert!(Session::open(&guarded.port, &with_new).is_err());
    assert_eq!(expiry(&guarded, "truststore"), seconds(&old.0.certificate));

    let keys = new.issue("broker", None, 50);
    stores.replace(KEYSTORE, keys.to_keystore().reveal());
    stores.replace(TRUSTSTORE, &new.0.certificate.to_pem());
    wait_for("the new certificates", || Session::open(&guarded.port, &with_new).ok());
    assert!(Session::open(&guarded.port, &with_old).is_err());
    assert_eq!(expiry(&guarded, "keystore"), seconds(&keys.certificate().unwrap()));
    open.ping().unwrap();
}

#[test]
fn damaged_files_leave_the_old_certificates_until_good_ones_come() {
    let (guarded, ca, stores) = start("SSL", &[]);
    let (before, mut keys) = (expiry(&guarded, "keystore"), ca.issue("broker", None, 50));
    let good = keys.to_keystore();
    keys.key = ca.issue("another", None, 1).key;
    stores.replace(KEYSTORE, keys.to_keystore().reveal());
    guarded.cluster[0].wait_output("keeping the old certificates");
    Session::open(&guarded.port, &ca.dialer(None)).unwrap();
    assert_eq!(expiry(&guarded, "keystore"), before);

    stores.replace(KEYSTORE, good.reveal());
    wait_until("the repaired keystore", || expiry(&guarded, "keystore") > before);
}

#[test]
fn damaged_files_stop_the_start() {
    let ca = Ca::new();
    let keys = ca.issue("broker", None, 1);
    let whole = keys.to_keystore();
    let half = &whole.reveal()[..whole.reveal().len() / 2];
    for (file, text, part) in [
        (KEYSTORE, half, "keystore"),
        (KEYSTORE, &keys.chain, "keystore"),
        (TRUSTSTORE, "", "truststore"),
    ] {
        let (stores, mut broker) = (Stores::new(&ca, &keys), Broker::new(0, &[]));
        stores.replace(file, text);
        let _port = guard(&mut broker, "SSL");
        broker.overrides.extend(stores.settings(&[]));
        assert_mentions(&broker.refusal(), &["GUARDED", part]);
    }
}

#[test]
fn a_certificates_subject_is_mapped_to_the_user_that_acls_name() {
    let rules = "ssl.principal.mapping.rules=RULE:^CN=(.*),OU=Apps$/$1/L,DEFAULT";
    let (guarded, ca, _stores) = start("SSL", &[AUTHORIZER, "ssl.client.auth=required", rules]);
    let users = [("ann", "Ann", "Apps"), ("CN=Ann,OU=Staff", "Ann", "Staff")];
    for (topic, (user, ..)) in ["0", "1"].into_iter().zip(users) {
        apply(guarded.cluster.connect(), &allow(user, Operation::Describe, topic));
    }
    for (own, (_, name, unit)) in users.into_iter().enumerate() {
        let dialer = ca.dialer(Some(&ca.issue(name, Some(unit), 1)));
        let mut session = Session::open(&guarded.port, &dialer).unwrap();
        let mut ask = |topic: usize| errors(&session.call(&metadata(&topic.to_string(), false)));
        assert_eq!(ask(own), ["UNKNOWN_TOPIC_OR_PARTITION"]);
        assert_eq!(ask(1 - own), ["TOPIC_AUTHORIZATION_FAILED"]);
    }
}

#[test]
fn only_a_certificate_from_a_trusted_ca_that_a_rule_fits_gets_in() {
    let rules = "ssl.principal.mapping.rules=RULE:^CN=(ann)$/$1/";
    let (guarded, ca, _stores) = start("SSL", &["ssl.client.auth=required", rules]);
    let (untrusted, unmapped) = (Ca::new().issue("ann", None, 1), ca.issue("bob", None, 1));
    for refuses_1_3 in [false, true] {
        let options = TlsOptions { refuses_1_3, ..Default::default() };
        let open = |keys| Session::open(&guarded.port, &ca.dialer_with(keys, options)).map(drop);
        let good = ca.issue("ann", None, 1);
        open(Some(&good)).unwrap();
        assert_eq!(
            [None, Some(&untrusted), Some(&unmapped)].map(|it| open(it).is_ok()),
            [false; 3]
        );
    }
    assert!(Session::open(&guarded.port, &Dialer::default()).is_err());
    let failures = "kafka_server_socket_server_metrics_failed_authentication_total";
    wait_until("each failure to count", || guarded.cluster[0].metric(failures, "GUARDED") == 7.0);
}

#[test]
fn large_fetches_are_the_stored_bytes() {
    let (guarded, ca, _stores) = start("SASL_SSL", &[]);
    guarded.cluster.create_topic("t", 1, &[]);
    let dialer = Dialer { tls: ca.dialer(None).tls, ..login(Mechanism::Plain, "ann", PASSWORD) };
    let mut session = Session::open(&guarded.port, &dialer).unwrap();
    for bytes in [1, 65_000, 65_536, 900_001, 999_999, 700_000, 800_000] {
        let value: String = (0..bytes).map(|_| fastrand::alphanumeric()).collect();
        assert!(errors(&session.call(&produce("t", -1, &batch(&[&value])))).is_empty());
    }
    let mut request = fetch("t", 0);
    request.topics[0].partitions[0].partition_max_bytes = i32::MAX;
    let records = session.call(&request).responses.remove(0).partitions.remove(0).records;
    assert!(records.into_bytes().unwrap() == guarded.cluster[0].stored("t", 0));
}

#[test]
fn pem_may_have_windows_line_ends_or_stand_in_the_settings() {
    let ca = Ca::new();
    let (keys, trusted) = (ca.issue("broker", None, 1), ca.0.certificate.to_pem());
    let stores = Stores::new(&ca, &keys);
    stores.replace(KEYSTORE, &keys.to_keystore().reveal().replace('\n', "\r\n"));
    stores.replace(TRUSTSTORE, &format!("Bag Attributes\n{trusted}").replace('\n', "\r\n"));
    let inline = [
        ("keystore.key", keys.key.reveal()),
        ("keystore.certificate.chain", &keys.chain),
        ("truststore.certificates", &trusted),
    ];
    let inline =
        inline.map(|(name, pem)| format!("ssl.{name}={}", pem.trim().replace('\n', " \\\n  ")));
    for lines in [stores.settings(&[]), inline.into()] {
        let mut broker = Broker::new(0, &["ssl.client.auth=required"]);
        let port = guard(&mut broker, "SSL");
        broker.properties = Some(lines.join("\n"));
        broker.start();
        Session::open(&port, &ca.dialer(Some(&keys))).unwrap();
    }
}

#[test]
fn a_stalled_handshake_is_closed() {
    let (guarded, _ca, _stores) = start("SSL", &["connections.max.authentication.ms=200"]);
    let mut stalled = guarded.stranger();
    // The header of a handshake record of 100 bytes.
    stalled.write(&[22, 3, 1, 0, 100]);
    stalled.assert_closed();
    guarded.cluster[0].wait_output("connections.max.authentication.ms");
}
