//! What a User's Secret holds: all that an application needs to connect. No I/O.

use klamm_metadata::Configs;
use klamm_security::{KeyPair, Secret};

use super::User;
use crate::cluster::listeners::Listener;
use crate::cluster::render_properties;
use crate::secrets::{CA, CERTIFICATE, Files, KEY};

pub const PASSWORD: &str = "password";
const MECHANISM: &str = "SCRAM-SHA-512";

pub enum Proof {
    Password(Secret),
    Certificate(KeyPair),
}

pub struct Entrance<'a> {
    pub listener: &'a Listener,
    pub bootstrap: &'a str,
    /// None without TLS, or where the system's own CAs will do.
    pub trusted: Option<&'a str>,
}

pub fn files(
    user: &User,
    proof: &Proof,
    Entrance { listener, bootstrap, trusted }: &Entrance,
) -> Files {
    let path = |file| format!("{}/{file}", user.spec.mount_path.trim_end_matches('/'));
    let mut common =
        vec![("bootstrap.servers", *bootstrap), ("security.protocol", listener.protocol())];
    let (mut java, mut librdkafka, mut files) = (Vec::new(), Vec::new(), Files::default());
    if let Some(trusted) = *trusted {
        files.put(CA, trusted);
        java.extend([
            ("ssl.truststore.type", "PEM".into()),
            ("ssl.truststore.certificates", trusted.into()),
        ]);
        librdkafka.push(("ssl.ca.location", path(CA)));
    }
    match proof {
        Proof::Password(password) => {
            let (name, password) = (user.user_name(), password.reveal());
            common.push(("sasl.mechanism", MECHANISM));
            let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
            let escaped = password.replace('\\', r"\\").replace('"', r#"\""#);
            let jaas = format!(r#"{module} required username="{name}" password="{escaped}";"#);
            files.put("username", &name);
            files.put(PASSWORD, password);
            java.push(("sasl.jaas.config", jaas));
            librdkafka.extend([("sasl.username", name), ("sasl.password", password.into())]);
        }
        Proof::Certificate(keys) => {
            files.put_key_pair(keys);
            java.extend([
                ("ssl.keystore.type", "PEM".into()),
                ("ssl.keystore.key", keys.key.reveal().into()),
                ("ssl.keystore.certificate.chain", keys.chain.clone()),
            ]);
            librdkafka.extend([
                ("ssl.key.location", path(KEY)),
                ("ssl.certificate.location", path(CERTIFICATE)),
            ]);
        }
    }

    let with_common = |own: Vec<(&str, String)>| -> Configs {
        let common = common.iter().map(|&(key, value)| (key, value.to_owned()));
        common.chain(own).map(|(key, value)| (key.to_owned(), value)).collect()
    };
    files.put("java.properties", render_properties(&with_common(java)));
    // Those who read it know no escapes.
    let lines = with_common(librdkafka).into_iter().map(|(key, value)| format!("{key}={value}\n"));
    files.put("librdkafka.properties", lines.collect::<String>());
    common.iter().for_each(|&(key, value)| files.put(key, value));
    files
}
