//! Kafka's settings that Klamm does not have, and what becomes of each.

use crate::broker::BROKER;
use crate::error::nearest;
use crate::group::GROUP;
use crate::rule::unquote;
use crate::table::Setting;
use crate::{Kind, SettingsError, Warning};

/// Settings that protect a cluster, with their harmless value. Ignoring one would open it up.
pub(crate) const GUARDS: &[(&str, &str, &str)] = &[
    (
        "principal.builder.class",
        "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder",
        "Klamm cannot run a Java class, so clients would get other names and rights",
    ),
    (
        "create.topic.policy.class.name",
        "",
        "Klamm cannot run a Java policy, so any topic could be created",
    ),
    (
        "alter.config.policy.class.name",
        "",
        "Klamm cannot run a Java policy, so any config could be changed",
    ),
];

/// Why settings do not apply, and their names. A `*` stands for any ending.
pub(crate) const INAPPLICABLE: &[(&str, &[&str])] = &[
    ("Klamm needs no ZooKeeper; see metadata.store", &["zookeeper.*"]),
    (
        "Klamm has no controller quorum, and any broker can be the controller; see metadata.store",
        &[
            "process.roles",
            "controller.*",
            "control.plane.listener.name",
            "metadata.log.*",
            "metadata.max.*",
            "early.start.listeners",
            "initial.broker.registration.timeout.ms",
        ],
    ),
    (
        "ids are not generated; see node.id",
        &["broker.id.generation.enable", "reserved.broker.max.id"],
    ),
    (
        "brokers negotiate versions, and store only v2 batches",
        &[
            "inter.broker.protocol.version",
            "log.message.format.version",
            "log.message.downconversion.enable",
        ],
    ),
    (
        "TLS takes PEM without a password, and has a fixed set of modern ciphers",
        &[
            "ssl.key.password",
            "ssl.keystore.password",
            "ssl.truststore.password",
            "ssl.allow.*",
            "ssl.cipher.suites",
            "ssl.engine.*",
            "ssl.keymanager.*",
            "ssl.protocol",
            "ssl.provider",
            "ssl.secure.*",
            "ssl.trustmanager.*",
            "security.providers",
        ],
    ),
    (
        "SASL has only SCRAM and PLAIN, and runs no Java handlers",
        &[
            "sasl.client.*",
            "sasl.kerberos.*",
            "sasl.login.*",
            "sasl.mechanism.controller.protocol",
            "sasl.oauthbearer.*",
            "sasl.server.callback.*",
            "delegation.token.*",
            "password.encoder.*",
        ],
    ),
    ("a listener has only its TLS and SASL settings of its own", &["listener.name.*"]),
    ("two-phase commit is not supported", &["transaction.two.phase.commit.enable"]),
    (
        "tiered storage is not supported",
        &[
            "remote.*",
            "rsm.*",
            "rlmm.*",
            "log.local.*",
            "log.remote.*",
            "follower.fetch.last.tiered.*",
        ],
    ),
    (
        "share groups and streams groups are not supported",
        &[
            "share.*",
            "errors.deadletterqueue.*",
            "group.share.*",
            "group.streams.*",
            "group.coordinator.rebalance.protocols",
        ],
    ),
    (
        "the only quotas are byte rates by user and client id",
        &[
            "quota.consumer.default",
            "quota.producer.default",
            "client.quota.*",
            "replication.quota.*",
            "alter.log.dirs.replication.quota.*",
            "max.connections.per.ip*",
            "max.connection.creation.rate",
        ],
    ),
    (
        "metrics are served at http.listener",
        &["metric.reporters", "metrics.*", "kafka.metrics.*", "telemetry.*"],
    ),
    (
        "it tunes a part of Kafka that Klamm builds differently",
        &[
            "background.threads",
            "log.dir.failure.timeout.ms",
            "max.decompressed.message.bytes",
            "num.recovery.threads.per.data.dir",
            "num.replica.alter.log.dirs.threads",
            "group.coordinator.*",
            "offsets.load.buffer.size",
            "offsets.topic.compression.codec",
            "transaction.state.log.load.buffer.size",
            "transaction.abort.timed.out.*",
            "transaction.remove.expired.*",
            "add.partitions.to.txn.*",
            "fetch.purgatory.*",
            "producer.purgatory.*",
            "delete.records.purgatory.*",
            "log.cleaner.threads",
            "log.cleaner.io.buffer.*",
            "group.consumer.assignor.offload.enable",
            "group.consumer.regex.refresh.interval.ms",
            "log.preallocate",
            "log.segment.delete.delay.ms",
            "log.flush.scheduler.interval.ms",
            "log.flush.offset.*",
            "log.flush.start.offset.*",
            "compression.gzip.level",
            "compression.lz4.level",
            "compression.zstd.level",
            "replica.socket.receive.buffer.bytes",
            "leader.imbalance.per.broker.percentage",
            "request.timeout.ms",
            "socket.connection.setup.*",
        ],
    ),
];

/// A name, a type, a default, and the broker setting that Kafka describes as its source.
pub(crate) type UnsupportedSetting = (&'static str, Kind, &'static str, Option<&'static str>);

/// Kafka's other topic settings and their defaults, which ask for nothing and so are accepted.
pub(crate) const UNSUPPORTED_TOPIC: &[UnsupportedSetting] = &[
    ("compression.gzip.level", Kind::Int, "-1", Some("compression.gzip.level")),
    ("compression.lz4.level", Kind::Int, "9", Some("compression.lz4.level")),
    ("compression.zstd.level", Kind::Int, "3", Some("compression.zstd.level")),
    ("errors.deadletterqueue.group.enable", Kind::Boolean, "false", None),
    ("file.delete.delay.ms", Kind::Long, "60000", Some("log.segment.delete.delay.ms")),
    ("local.retention.bytes", Kind::Long, "-2", Some("log.local.retention.bytes")),
    ("local.retention.ms", Kind::Long, "-2", Some("log.local.retention.ms")),
    (
        "max.decompressed.message.bytes",
        Kind::Int,
        "2147483639",
        Some("max.decompressed.message.bytes"),
    ),
    ("preallocate", Kind::Boolean, "false", Some("log.preallocate")),
    ("remote.copy.lag.bytes", Kind::Long, "-1", Some("log.remote.copy.lag.bytes")),
    ("remote.copy.lag.ms", Kind::Long, "0", Some("log.remote.copy.lag.ms")),
    ("remote.log.copy.disable", Kind::Boolean, "false", None),
    ("remote.log.delete.on.disable", Kind::Boolean, "false", None),
    ("remote.storage.enable", Kind::Boolean, "false", None),
];

/// Why a broker setting that is not in the table has no effect, in words that follow its name.
pub(crate) fn explain(key: &str) -> String {
    inapplicable(key).unwrap_or_else(|| unknown(key, BROKER))
}

/// The same for a group's setting. Kafka names its default by putting `group.` before it.
pub(crate) fn explain_for_group(key: &str) -> String {
    let reason = inapplicable(&format!("group.{key}")).or_else(|| inapplicable(key));
    reason.unwrap_or_else(|| unknown(key, GROUP))
}

fn unknown(key: &str, table: &'static [Setting]) -> String {
    let known = table.iter().map(|setting| setting.name);
    format!("is not a known setting; the nearest is {}", nearest(key, known))
}

fn inapplicable(key: &str) -> Option<String> {
    let matches = |pattern: &&str| {
        pattern.strip_suffix('*').map_or(key == *pattern, |start| key.starts_with(start))
    };
    let (why, _) = INAPPLICABLE.iter().find(|(_, patterns)| patterns.iter().any(matches))?;
    Some(format!("does not apply: {why}"))
}

/// Judges a broker setting that is not in the table: it stops the start, or earns a warning.
pub(crate) fn judge(key: &str, value: &str) -> Result<Option<Warning>, SettingsError> {
    let Some((_, harmless, risk)) = GUARDS.iter().find(|(name, ..)| *name == key) else {
        return Ok(Some(Warning::new(key, explain(key))));
    };
    if ["", harmless].contains(&unquote(value)) {
        return Ok(None);
    }
    Err(SettingsError::invalid(key, value, format!("{risk}; expected it to be empty or unset")))
}
