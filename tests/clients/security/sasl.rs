//! Logging in, and staying logged in.

use klamm_security::sasl::{Login, Mechanism};
use klamm_security::scram::Hash;
use klamm_wire::client::ClientError;
use klamm_wire::messages::api_versions::ApiVersionsRequest;
use klamm_wire::messages::sasl_authenticate::SaslAuthenticateRequest;
use klamm_wire::messages::sasl_handshake::SaslHandshakeRequest;
use klamm_wire::{ErrorCode, encode_request};

use super::admin::{apply, delete_password, set_password};
use super::guarded::{Guarded, PASSWORD, SCRAM, Session, login};
use crate::harness::requests::{batch, metadata};
use crate::harness::{assert_mentions, wait_until};

fn start(settings: &[&str]) -> Guarded {
    let usual = ["connection.failed.authentication.delay.ms=0"];
    let guarded = Guarded::start("SASL_PLAINTEXT", &[&usual, settings].concat());
    for hash in Hash::ALL {
        apply(guarded.cluster.connect(), &set_password("ann", hash, PASSWORD));
    }
    guarded
}

#[track_caller]
fn refusal<T>(outcome: Result<T, ClientError>) -> String {
    match outcome.map(drop) {
        Err(ClientError::Authentication(cause)) => cause,
        other => panic!("not a refusal: {other:?}"),
    }
}

#[test]
fn each_mechanism_takes_the_right_password_and_does_not_tell_which_users_exist() {
    let guarded = start(&[]);
    for mechanism in Mechanism::ALL {
        let open = |user, password| Session::open(&guarded.port, &login(mechanism, user, password));
        open("ann", PASSWORD).unwrap();
        assert_eq!(refusal(open("ann", "wrong")), refusal(open("unknown", PASSWORD)));
    }
}

#[test]
fn a_changed_or_deleted_password_no_longer_works() {
    let guarded = start(&[]);
    let open =
        |mechanism, password| Session::open(&guarded.port, &login(mechanism, "ann", password));
    apply(guarded.cluster.connect(), &set_password("ann", Hash::Sha512, "new"));
    refusal(open(SCRAM, PASSWORD));
    open(SCRAM, "new").unwrap();
    apply(guarded.cluster.connect(), &delete_password("ann", Hash::Sha512));
    refusal(open(SCRAM, "new"));
    open(Mechanism::Scram(Hash::Sha256), PASSWORD).unwrap();
}

#[test]
fn after_a_handshake_of_version_0_tokens_are_bare() {
    let guarded = start(&[]);
    for mechanism in Mechanism::ALL {
        for password in [PASSWORD, "wrong"] {
            let mut connection = guarded.stranger();
            let handshake = SaslHandshakeRequest { mechanism: mechanism.name().into() };
            connection
                .write(&encode_request(0, "old", 0, &handshake).unwrap().into_bytes().unwrap());
            connection.read_frame();
            let login = Login::new(mechanism, "ann", password.into());
            let (mut attempt, mut token) = login.attempt();
            let is_admitted = loop {
                connection.write(&[&(token.len() as u32).to_be_bytes(), &token[..]].concat());
                if !connection.is_answered() {
                    break false;
                }
                let Some(next) = attempt.step(&connection.read_frame()).unwrap() else {
                    break connection.call(&metadata("t", false)).brokers.len() == 1;
                };
                token = next;
            };
            assert_eq!(is_admitted, password == PASSWORD, "{mechanism}");
        }
    }
}

#[test]
fn a_session_ends_unless_it_is_renewed() {
    let guarded = start(&["connections.max.reauth.ms=1500"]);
    let dialer = login(Mechanism::Plain, "ann", PASSWORD);
    // The renewed one is the older, so its first session has ended by the time the other's has.
    let [mut renewed, mut lapsed] =
        [(); 2].map(|()| Session::open(&guarded.port, &dialer).unwrap());
    wait_until("the session to end", || {
        renewed.authenticate(&dialer).unwrap();
        lapsed.ping().is_err()
    });
    renewed.ping().unwrap();
    guarded.cluster[0].wait_output("connections.max.reauth.ms");
}

#[test]
fn a_renewal_needs_the_same_user_and_a_password_that_still_holds() {
    let guarded = start(&["connections.max.reauth.ms=600000"]);
    let mut connection = guarded.stranger();
    connection.call(&SaslHandshakeRequest { mechanism: "PLAIN".into() });
    let auth_bytes = format!("\0ann\0{PASSWORD}").into();
    assert_eq!(
        connection.call(&SaslAuthenticateRequest { auth_bytes }).session_lifetime_ms,
        600_000
    );

    let (plain, scram) = (login(Mechanism::Plain, "ann", PASSWORD), login(SCRAM, "ann", PASSWORD));
    for other in [&login(Mechanism::Plain, "bob", PASSWORD), &scram] {
        let mut session = Session::open(&guarded.port, &plain).unwrap();
        assert_mentions(&refusal(session.authenticate(other)), &["cannot change"]);
        assert!(session.ping().is_err());
    }
    let mut session = Session::open(&guarded.port, &scram).unwrap();
    session.authenticate(&scram).unwrap();
    apply(guarded.cluster.connect(), &delete_password("ann", Hash::Sha512));
    refusal(session.authenticate(&scram));
    assert!(session.ping().is_err());
}

#[test]
fn only_an_authenticated_client_may_send_large_requests() {
    let guarded = start(&["connections.max.authentication.ms=600000"]);
    let mut stranger = guarded.stranger();
    stranger.write(&[&20_000_u32.to_be_bytes()[..], &[0, 18, 0, 0]].concat());
    stranger.assert_closed();
    guarded.cluster[0].wait_output("sasl.server.max.receive.size");

    guarded.cluster.create_topic("t", 1, &[]);
    assert_eq!(guarded.plain_login("ann").append("t", 1, &batch(&[&"x".repeat(100_000)])), 0);
}

#[test]
fn a_client_that_does_not_authenticate_in_time_is_closed_however_busy_it_is() {
    let guarded = start(&["connections.max.authentication.ms=1500"]);
    let mut admitted = guarded.plain_login("ann");
    let [mut silent, mut halfway, mut busy] = [(); 3].map(|()| guarded.stranger());
    halfway.call(&SaslHandshakeRequest { mechanism: "PLAIN".into() });
    let request = encode_request(0, "busy", 0, &ApiVersionsRequest::default());
    let request = request.unwrap().into_bytes().unwrap();
    wait_until("the deadline", || {
        busy.try_write(&request).is_err() || !busy.is_answered() || busy.read_frame().is_empty()
    });
    silent.assert_closed();
    halfway.assert_closed();
    assert_eq!(admitted.topic("t").error_code, ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
}
