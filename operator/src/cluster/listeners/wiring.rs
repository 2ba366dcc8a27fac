//! The broker settings that follow from the listeners.

use klamm_settings::Configs;
use serde_json::json;

use super::{Authentication, Listener, default_listeners};
use crate::cluster::KafkaCluster;
use crate::cluster::certificates::files;
use crate::cluster::manifests::{CONFIG_MOUNT, digest};
use crate::cluster::names::{Child, INTERNAL_PORT};

/// Of the brokers and the operator. Neither a User nor a certificate's subject can have a colon there.
pub const BROKER_USER: &str = "klamm:broker";
pub const ADDRESSES_FILE: &str = "addresses.properties";
pub const HOSTS_FILE: &str = "hosts.properties";

/// `chosen` are those of `spec.config`.
pub fn super_users(cluster: &KafkaCluster, chosen: Option<&str>) -> String {
    let anyone = cluster.spec.listeners.iter().any(Listener::is_open).then_some("User:ANONYMOUS");
    let broker = format!("User:{BROKER_USER}");
    Vec::from_iter([Some(broker.as_str()), anyone, chosen].into_iter().flatten()).join(";")
}

/// They go on the command line, so that a pod's ports and settings change together.
pub fn settings(cluster: &KafkaCluster) -> Configs {
    let (listeners, is_encrypted) = (&cluster.spec.listeners, cluster.spec.inter_broker_encryption);
    let path = |file: &str| format!("{CONFIG_MOUNT}/{file}");
    let mut settings = Configs::new();
    let mut set = |listener: &str, key: &str, value: String| {
        settings.insert(format!("listener.name.{listener}.{key}"), value);
    };
    if is_encrypted {
        set("internal", "ssl.keystore.location", path(files::BROKER));
        set("internal", "ssl.truststore.location", path(files::BROKER_CA));
        set("internal", "ssl.client.auth", "required".into());
        // Brokers dial pods' addresses. No certificate of a server leaves the brokers.
        set("internal", "ssl.endpoint.identification.algorithm", String::new());
        // No other subject has a rule, so a User's certificate does not get in.
        let rule = format!("RULE:{}/{BROKER_USER}/", files::BROKER_SUBJECT);
        set("internal", "ssl.principal.mapping.rules", rule);
    } else {
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        let password = format!("${{dir:{CONFIG_MOUNT}:{}}}", files::PASSWORD);
        let jaas = format!(r#"{module} required username="{BROKER_USER}" password="{password}";"#);
        set("internal", "sasl.jaas.config", jaas);
    }
    for listener in listeners.iter().filter(|it| it.tls) {
        set(&listener.name, "ssl.keystore.location", path(&files::keystore_of(listener)));
        if listener.authentication == Authentication::Certificate {
            set(&listener.name, "ssl.truststore.location", path(files::CLIENTS_CA));
            set(&listener.name, "ssl.client.auth", "required".into());
        }
    }

    let internal =
        ("INTERNAL".to_owned(), INTERNAL_PORT, if is_encrypted { "SSL" } else { "SASL_PLAINTEXT" });
    let all = listeners
        .iter()
        .map(|it| (it.name.to_uppercase(), it.port, it.protocol()))
        .chain([internal]);
    let (bound, protocols): (Vec<_>, Vec<_>) = all
        .map(|(name, port, protocol)| (format!("{name}://:{port}"), format!("{name}:{protocol}")))
        .unzip();
    let common = [
        ("listeners", bound.join(",")),
        ("listener.security.protocol.map", protocols.join(",")),
        ("inter.broker.listener.name", "INTERNAL".to_owned()),
    ];
    settings.extend(common.map(|(key, value)| (key.to_owned(), value)));
    settings
}

/// `advertised.listeners`, with the variables of a pod's command line.
///
/// Clients get a stable name. Brokers get the pod's address, so that replication and failover wait
/// for no DNS cache after a pod has moved.
pub fn advertised(cluster: &KafkaCluster) -> String {
    let clients = cluster.spec.listeners.iter().map(|listener| {
        let name = listener.name.to_uppercase();
        let look_up =
            |part| format!("${{file:{CONFIG_MOUNT}/{ADDRESSES_FILE}:{name}.$(POD_INDEX).{part}}}");
        let address = if listener.follows_pod() {
            format!("$(POD_NAME).{}:{}", Child::BrokersService.host(cluster), listener.port)
        } else if listener.follows_node() {
            format!("${{file:{CONFIG_MOUNT}/{HOSTS_FILE}:$(NODE_NAME)}}:{}", look_up("port"))
        } else {
            format!("{}:{}", look_up("host"), look_up("port"))
        };
        format!("{name}://{address},")
    });
    format!("{}INTERNAL://$(POD_IP):{INTERNAL_PORT}", clients.collect::<String>())
}

/// Of what a broker reads only at its start, but for addresses. None for the default listener.
pub fn restart_digest(cluster: &KafkaCluster) -> Option<String> {
    let of_all = |listeners: &[Listener]| {
        let mut parts = Vec::from_iter(listeners.iter().map(|it| {
            let source = (it.follows_pod(), it.follows_node(), it.certificate_secret.is_some());
            json!([it.name, it.port, it.tls, it.authentication, source]).to_string()
        }));
        parts.sort();
        digest(&parts.concat())
    };
    Some(of_all(&cluster.spec.listeners)).filter(|it| *it != of_all(&default_listeners()))
}
