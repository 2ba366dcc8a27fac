//! What the broker says of logins and denials, and what it keeps to itself.

use klamm_security::Dialer;
use klamm_security::sasl::Mechanism;
use klamm_security::scram::Hash;
use klamm_wire::messages::describe_configs::{DescribeConfigsRequest, DescribeConfigsResource};

use super::admin::{apply, set_password};
use super::certificates::Ca;
use super::guarded::{AUTHORIZER, Guarded, PASSWORD, SCRAM, Session, login};
use crate::admin::BROKER;
use crate::harness::assert_mentions;
use crate::harness::requests::batch;

#[test]
fn no_password_or_key_is_in_the_log_the_metrics_or_the_settings() {
    let ca = Ca::new();
    let keys = ca.issue("broker", None, 1);
    let mut guarded = Guarded::start(
        "SASL_SSL",
        &[
            "logging.level=trace",
            "sasl.jaas.config=Scram required username=broker password=own-hunter2;",
            &format!("ssl.keystore.key={}", keys.key.reveal()),
            &format!("ssl.keystore.certificate.chain={}", keys.chain),
        ],
    );
    let stored = set_password("ann", Hash::Sha512, "scram-hunter2");
    apply(guarded.cluster.connect(), &stored);
    for (mechanism, right) in [(Mechanism::Plain, PASSWORD), (SCRAM, "scram-hunter2")] {
        for password in [right, "wrong-hunter2"] {
            let dialer = Dialer { tls: ca.dialer(None).tls, ..login(mechanism, "ann", password) };
            assert_eq!(Session::open(&guarded.port, &dialer).is_ok(), password == right);
        }
    }
    let broker = DescribeConfigsResource {
        resource_type: BROKER,
        resource_name: "0".into(),
        ..Default::default()
    };
    let request = DescribeConfigsRequest {
        resources: vec![broker],
        include_synonyms: true,
        include_documentation: true,
    };
    let settings = format!("{:?}", guarded.cluster.connect().call(&request));
    let (_, metrics) = guarded.cluster[0].get("/metrics").unwrap();
    guarded.cluster[0].stop();
    let log = guarded.cluster[0].output();

    assert_mentions(&settings, &["sasl.jaas.config", "ssl.keystore.key"]);
    assert_mentions(&log, &["an authentication failed", "a client has authenticated", "ann"]);
    let salted = format!("{:?}", stored.upsertions[0].salted_password);
    for secret in ["hunter2", keys.key.reveal().lines().nth(2).unwrap(), &salted] {
        for text in [&settings, &metrics, &log] {
            assert_eq!(text.lines().find(|line| line.contains(secret)), None);
        }
    }
}

#[test]
fn a_denial_is_logged_with_its_principal_and_resource() {
    let guarded = Guarded::start("SASL_PLAINTEXT", &[AUTHORIZER]);
    guarded.plain_login("ann").produce("orders\nforged", 1, &batch(&["x"]));
    let log = guarded.cluster[0].output();
    let line = log.lines().find(|line| line.contains("denied")).unwrap();
    assert_mentions(line, &["User:ann", "127.0.0.1", "Write", r"Topic:orders\nforged", "Produce"]);
    assert_eq!(guarded.cluster[0].metric("klamm_authorization_denials_total", ""), 1.0);
}
