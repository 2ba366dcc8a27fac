//! SaslHandshake and SaslAuthenticate, in turn and out of it.

use crate::drive::users::{Caller, NOBODY, PASSWORD, handshake, token};
use crate::scenarios::prelude::*;

pub fn handshakes(probe: &mut Probe) -> Result<()> {
    probe.check("on a listener without SASL", &handshake("PLAIN"));
    for mechanism in ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "plain", ""] {
        probe.act_as(Caller::Stranger);
        probe.check(&format!("asking for {mechanism:?}"), &handshake(mechanism));
    }
    probe.act_as(Caller::Stranger);
    probe.check("the versions before a handshake", &api_versions());
    probe.check("another request before a handshake", &metadata(&[]));
    Ok(())
}

pub fn tokens(probe: &mut Probe) -> Result<()> {
    let right = format!("\0{NOBODY}\0{PASSWORD}");
    probe.check("on a listener without SASL", &token(&right));
    for (case, mechanism, text) in [
        ("the right password", "PLAIN", right.clone()),
        ("acting as oneself", "PLAIN", format!("{NOBODY}{right}")),
        ("acting as another", "PLAIN", format!("root{right}")),
        ("a wrong password", "PLAIN", format!("{right}!")),
        ("no password", "PLAIN", format!("\0{NOBODY}\0")),
        ("an unknown user", "PLAIN", format!("\0unknown\0{PASSWORD}")),
        ("too many parts", "PLAIN", format!("{right}\0more")),
        ("an empty token", "PLAIN", String::new()),
        ("a malformed SCRAM message", "SCRAM-SHA-256", "n,,".into()),
        ("an unknown SCRAM user", "SCRAM-SHA-256", "n,,n=unknown,r=nonce".into()),
    ] {
        probe.act_as(Caller::Stranger);
        probe.call(&handshake(mechanism))?;
        probe.check(case, &token(&text));
        probe.check(&format!("a request after {case}"), &metadata(&[]));
    }
    probe.act_as(Caller::Stranger);
    probe.check("without a handshake", &token(&right));
    probe.act_as(Caller::User(NOBODY));
    probe.check("once more, without a handshake", &token(&right));
    probe.check("a second handshake", &handshake("PLAIN"));
    probe.check("once more", &token(&right));
    Ok(())
}
