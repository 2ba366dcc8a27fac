//! The table of broker settings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use klamm_wire::BrokerId;

use crate::layers::Layers;
use crate::listeners::PROTOCOLS;
use crate::table::settings;
use crate::topic::{CLEANUP_POLICIES, COMPRESSION_TYPES, MIN_SEGMENT_BYTES, TIMESTAMP_TYPES};
use crate::{Endpoint, LogFormat, MigrationPolicy, ReplicaSelector, StoreLocation};

/// The live setting of one broker that keeps new replicas off it.
pub const CORDON: &str = "cordoned.log.dirs";

const REPLICA_SELECTORS: &[&str] = &["org.apache.kafka.common.replica.RackAwareReplicaSelector"];
const MECHANISMS: &[&str] = &["SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"];
const AUTHORIZERS: &[&str] = &[
    "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "kafka.security.authorizer.AclAuthorizer",
];

settings! {
    /// One broker's settings. Defaults for topics are read through [`BrokerSettings::topic`].
    #[derive(Clone, Debug)]
    pub struct BrokerSettings { pub(crate) layers: Layers }
    static BROKER;

    // Identity and storage.

    /// This broker's id, unique in its cluster.
    "node.id": Int(0) = "0" => node_id: BrokerId;
    /// Another name for node.id. If both are set, they must agree.
    "broker.id": IntOrNone(0) = "-1";
    /// This broker's rack or zone. A partition's replicas are spread over racks.
    "broker.rack": Text => broker_rack: Option<String>;
    /// The directories that hold partitions. Without it, log.dir applies.
    "log.dirs": Paths => log_dirs: Vec<PathBuf>;
    /// Stands in for log.dirs when that is not set.
    "log.dir": Paths = "./data";
    /// With *, this broker gets no new replicas. It counts only when set live for one broker.
    "cordoned.log.dirs" [live]: AnyOf(&["*"]) = "";
    /// Where cluster metadata lives: inside the first log directory, in the Kubernetes API, or in a
    /// directory that the brokers of one host share.
    "metadata.store": Store = "embedded" => metadata_store: StoreLocation;
    /// The cluster's name in the Kubernetes store.
    "metadata.kubernetes.cluster": DnsLabel = "main" => metadata_kubernetes_cluster: String;
    /// Brokers that are gone for good, so that rebuilding a lost store does not wait for them.
    /// Whatever only they hold is lost.
    "metadata.rebuild.without": BrokerIds => metadata_rebuild_without: Vec<BrokerId>;
    /// The config providers that values may refer to.
    "config.providers": Names;

    // Listeners.

    /// Where the broker accepts connections. An empty host means every interface.
    "listeners" [live]: Listeners = "PLAINTEXT://127.0.0.1:9092" => listeners: Vec<Endpoint>;
    /// The addresses given to clients and other brokers. A listener without one advertises its own,
    /// with the machine's host name in place of an empty or wildcard host.
    "advertised.listeners": Listeners => advertised_listeners: Vec<Endpoint>;
    /// Each listener's security protocol.
    "listener.security.protocol.map" [live]: ProtocolMap
        = "SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT";
    /// The listener on which brokers reach each other. Without it, the only listener, or the one
    /// that security.inter.broker.protocol names.
    "inter.broker.listener.name": ListenerName => inter_broker_listener_name: String;
    /// Stands in for inter.broker.listener.name, where listeners are named after their protocols.
    "security.inter.broker.protocol": OneOf(PROTOCOLS) = "PLAINTEXT";
    /// Where /metrics, /healthz and /readyz are served.
    "http.listener": Address = "127.0.0.1:9404" => http_listener: String;
    /// Whether /metrics has series for each partition. Those for topics and groups stay.
    "metrics.per.partition.enable" [live]: Boolean = "true" => metrics_per_partition: bool;

    // TLS and SASL. `security` says which of these a listener may have of its own.

    /// A PEM file with the broker's private key and certificates. It is read again when it changes.
    "ssl.keystore.location": Text;
    /// The keystore's format.
    "ssl.keystore.type": OneOf(&["PEM"]) = "PEM";
    /// The private key itself, in place of a keystore.
    "ssl.keystore.key": Secret;
    /// That key's certificates.
    "ssl.keystore.certificate.chain": Secret;
    /// A PEM file with the CAs of clients and of other brokers. It is read again when it changes.
    "ssl.truststore.location": Text;
    /// The truststore's format.
    "ssl.truststore.type": OneOf(&["PEM"]) = "PEM";
    /// The CAs' certificates themselves, in place of a truststore.
    "ssl.truststore.certificates": Secret;
    /// Whether clients show a certificate. A SASL_SSL listener heeds only a value of its own.
    "ssl.client.auth": OneOf(&["none", "requested", "required"]) = "none";
    /// The versions of TLS.
    "ssl.enabled.protocols": AnyOf(&["TLSv1.2", "TLSv1.3"]) = "TLSv1.2,TLSv1.3";
    /// If empty, another broker's certificate need not name the host that was dialled.
    "ssl.endpoint.identification.algorithm": AnyOf(&["https"]) = "https";
    /// How a certificate's subject becomes a user's name.
    "ssl.principal.mapping.rules": MappingRules = "DEFAULT";
    /// The mechanisms that clients may choose from.
    "sasl.enabled.mechanisms": AnyOf(MECHANISMS) = "SCRAM-SHA-256,SCRAM-SHA-512";
    /// The mechanism with which this broker logs in to others.
    "sasl.mechanism.inter.broker.protocol": OneOf(MECHANISMS) = "SCRAM-SHA-512";
    /// This broker's own username and password, and for PLAIN each client's as user_NAME.
    "sasl.jaas.config": Secret;
    /// The largest request before a client has authenticated.
    "sasl.server.max.receive.size": Int(1) = "16384" => sasl_server_max_receive_size: usize;
    /// How soon a SASL client must authenticate again; 0 means never.
    "connections.max.reauth.ms": Long(0) = "0";
    /// How long a new connection has for its TLS handshake and its authentication.
    "connections.max.authentication.ms": Int(1) = "10000"
        => connections_max_authentication: Duration;
    /// How long a client waits to hear that its password is wrong.
    "connection.failed.authentication.delay.ms": Int(0) = "100"
        => connection_failed_authentication_delay: Duration;

    // Rights and quotas.

    /// With either name, ACLs decide what a client may do. Without one, it may do everything.
    "authorizer.class.name": OneOf(AUTHORIZERS) => authorizer_class_name: Option<String>;
    /// Principals that ACLs do not apply to, such as User:admin;User:CN=broker. Brokers belong here.
    "super.users": Principals => super_users: BTreeSet<String>;
    /// Whether a resource that no ACL covers is open to all, instead of closed.
    "allow.everyone.if.no.acl.found": Boolean = "false" => allow_everyone_if_no_acl_found: bool;
    /// A client that has been quiet may use up at once its quota of this many windows, less one.
    "quota.window.num": Int(1) = "11" => quota_window_num: usize;
    /// The length of such a window.
    "quota.window.size.seconds": Int(1) = "1" => quota_window_size: Duration;

    // The broker's own log.

    /// The format of log lines.
    "logging.format": OneOf(&["text", "json"]) = "text" => logging_format: LogFormat;
    /// The least severe level that is logged.
    "logging.level": OneOf(&["error", "warn", "info", "debug", "trace"]) = "info"
        => logging_level: String;

    // The request path.

    /// Processor threads, which read requests and write responses.
    "num.network.threads" [live]: Threads = "3" => num_network_threads: usize;
    /// Handler threads, which run requests and their disk I/O.
    "num.io.threads" [live]: Threads = "8" => num_io_threads: usize;
    /// Requests that may wait for a handler before reads from clients pause.
    "queued.max.requests": Int(1) = "500" => queued_max_requests: usize;
    /// Bytes of requests that may wait before reads from clients pause; -1 sets no limit.
    "queued.max.request.bytes": LongOrNone(1) = "33554432" => queued_max_request_bytes: usize;
    /// The largest request. A larger one closes its connection.
    "socket.request.max.bytes": Int(1) = "104857600" => socket_request_max_bytes: usize;
    /// The size of each pool that connections share: for requests that are arriving, requests that
    /// are parked, and responses that are unread.
    "socket.memory.pool.bytes": Int(1) = "67108864" => socket_memory_pool_bytes: usize;
    /// Each connection's send buffer; -1 leaves it to the kernel's tuning.
    "socket.send.buffer.bytes": IntOrNone(1) = "-1" => socket_send_buffer_bytes: Option<usize>;
    /// Each connection's receive buffer; -1 leaves it to the kernel's tuning.
    "socket.receive.buffer.bytes": IntOrNone(1) = "-1" => socket_receive_buffer_bytes: Option<usize>;
    /// Connections that may wait to be accepted, for each listener.
    "socket.listen.backlog.size": Int(1) = "50" => socket_listen_backlog_size: usize;
    /// The most connections open at once. The limits on open files and address space may lower it.
    "max.connections" [live]: Int(0) = "2147483647" => max_connections: usize;
    /// Close a connection that has been idle this long; -1 never does.
    "connections.max.idle.ms": LongOrNone(1) = "600000" => connections_max_idle: Duration;
    /// The most bytes of records in a fetch response, unless its first batch alone is larger.
    "fetch.max.bytes": Int(1024) = "57671680" => fetch_max_bytes: usize;
    /// The most fetch sessions kept at once. Fetchers beyond that send whole requests.
    "max.incremental.fetch.session.cache.slots": Int(0) = "1000" => fetch_session_slots: usize;
    /// With the rack-aware selector, a consumer that names its rack reads from a replica there.
    "replica.selector.class": OneOf(REPLICA_SELECTORS) => replica_selector: ReplicaSelector;
    /// The most partitions on one page of DescribeTopicPartitions.
    "max.request.partition.size.limit": Int(1) = "2000" => max_request_partition_size_limit: usize;

    // Topics.

    /// Create a topic when a client asks for its metadata and allows that.
    "auto.create.topics.enable": Boolean = "true" => auto_create_topics_enable: bool;
    /// Whether topics may be deleted.
    "delete.topic.enable": Boolean = "true" => delete_topic_enable: bool;
    /// Partitions of a topic created without a count.
    "num.partitions": Int(1) = "1" => num_partitions: i32;
    /// Replicas of a topic created without a replication factor.
    "default.replication.factor": Replicas = "1" => default_replication_factor: i16;
    /// How often retention is applied.
    "log.retention.check.interval.ms": Long(1) = "300000" => log_retention_check_interval: Duration;
    /// Forget an idempotent producer that has not written to a partition for this long.
    "producer.id.expiration.ms" [live]: Int(1) = "86400000" => producer_id_expiration: Duration;
    /// The most idempotent producers that a partition remembers. Beyond that, it forgets those
    /// that have been silent longest.
    "producer.ids.per.partition.max": Int(1) = "10000" => producer_ids_per_partition_max: usize;

    // Compaction.

    /// Whether compacted topics are compacted at all.
    "log.cleaner.enable": Boolean = "true" => log_cleaner_enable: bool;
    /// How long the cleaner rests when no log needs it.
    "log.cleaner.backoff.ms" [live]: Long(0) = "15000" => log_cleaner_backoff: Duration;
    /// The most memory for one pass. A log with more keys than fit takes several passes.
    "log.cleaner.dedupe.buffer.size" [live]: Long(1024) = "134217728"
        => log_cleaner_dedupe_buffer_size: usize;
    /// The most bytes that the cleaner reads and writes in a second.
    "log.cleaner.io.max.bytes.per.second" [live]: Double(1.0, f64::MAX) = "1.7976931348623157E308"
        => log_cleaner_io_max_bytes_per_second: f64;

    // Defaults for topic settings.

    /// The default for delete.retention.ms.
    "log.cleaner.delete.retention.ms": Long(0) = "86400000";
    /// The default for max.compaction.lag.ms.
    "log.cleaner.max.compaction.lag.ms": Long(1) = "9223372036854775807";
    /// The default for min.cleanable.dirty.ratio.
    "log.cleaner.min.cleanable.ratio": Double(0.0, 1.0) = "0.5";
    /// The default for min.compaction.lag.ms.
    "log.cleaner.min.compaction.lag.ms": Long(0) = "0";
    /// The default for cleanup.policy.
    "log.cleanup.policy": AnyOf(CLEANUP_POLICIES) = "delete";
    /// The default for a topic's compression.type.
    "compression.type": OneOf(COMPRESSION_TYPES) = "producer";
    /// The default for flush.messages.
    "log.flush.interval.messages": Long(1) = "9223372036854775807";
    /// The default for flush.ms.
    "log.flush.interval.ms": Long(0);
    /// The default for index.interval.bytes.
    "log.index.interval.bytes": Int(0) = "4096";
    /// The default for max.message.bytes.
    "message.max.bytes": Int(0) = "1048588" => message_max_bytes: usize;
    /// The default for message.timestamp.after.max.ms.
    "log.message.timestamp.after.max.ms": Long(0) = "3600000";
    /// The default for message.timestamp.before.max.ms.
    "log.message.timestamp.before.max.ms": Long(0) = "9223372036854775807";
    /// The default for message.timestamp.type.
    "log.message.timestamp.type": OneOf(TIMESTAMP_TYPES) = "CreateTime";
    /// The default for a topic's min.insync.replicas.
    "min.insync.replicas": Int(1) = "1" => min_insync_replicas: usize;
    /// The default for retention.bytes.
    "log.retention.bytes": Long(i64::MIN) = "-1";
    /// The default for retention.ms.
    "log.retention.ms": LongOrNone(1);
    /// The same in minutes, if log.retention.ms is not set.
    "log.retention.minutes": IntOrNone(1);
    /// The same in hours, if neither log.retention.ms nor log.retention.minutes is set.
    "log.retention.hours": IntOrNone(1) = "168";
    /// The default for segment.bytes.
    "log.segment.bytes": Int(MIN_SEGMENT_BYTES) = "1073741824";
    /// The default for segment.index.bytes.
    "log.index.size.max.bytes": Int(4) = "10485760";
    /// The default for segment.jitter.ms.
    "log.roll.jitter.ms": Long(0);
    /// The same in hours, if log.roll.jitter.ms is not set.
    "log.roll.jitter.hours": Int(0) = "0";
    /// The default for segment.ms.
    "log.roll.ms": Long(1);
    /// The same in hours, if log.roll.ms is not set.
    "log.roll.hours": Int(1) = "168";
    /// The default for a topic's unclean.leader.election.enable.
    "unclean.leader.election.enable": Boolean = "false" => unclean_leader_election_enable: bool;

    // Replication.

    /// A follower that has not caught up for this long leaves the in-sync replicas.
    "replica.lag.time.max.ms": Long(1) = "30000" => replica_lag_time_max: Duration;
    /// Bytes that a follower asks for from each partition. A larger batch still comes whole.
    "replica.fetch.max.bytes": Int(0) = "1048576" => replica_fetch_max_bytes: usize;
    /// Bytes that a follower asks for in one fetch.
    "replica.fetch.response.max.bytes": Int(0) = "10485760"
        => replica_fetch_response_max_bytes: usize;
    /// Bytes for which a follower's fetch waits.
    "replica.fetch.min.bytes": Int(0) = "1" => replica_fetch_min_bytes: usize;
    /// How long a follower's fetch waits for them.
    "replica.fetch.wait.max.ms": Int(0) = "500" => replica_fetch_wait_max: Duration;
    /// How long a follower pauses after a failed fetch.
    "replica.fetch.backoff.ms": Int(0) = "1000" => replica_fetch_backoff: Duration;
    /// How long a follower waits for its leader's answer before it reconnects.
    "replica.socket.timeout.ms": Int(1) = "30000" => replica_socket_timeout: Duration;
    /// How often high watermarks are written to disk.
    "replica.high.watermark.checkpoint.interval.ms": Long(1) = "5000"
        => replica_high_watermark_checkpoint_interval: Duration;
    /// Fetcher threads for each broker that this one follows.
    "num.replica.fetchers" [live]: Threads = "1" => num_replica_fetchers: usize;
    /// Bytes per second that this broker sends for its leader.replication.throttled.replicas.
    "leader.replication.throttled.rate" [live]: Long(0) = "9223372036854775807"
        => leader_replication_throttled_rate: Option<u64>;
    /// Bytes per second that this broker fetches for its follower.replication.throttled.replicas.
    "follower.replication.throttled.rate" [live]: Long(0) = "9223372036854775807"
        => follower_replication_throttled_rate: Option<u64>;
    /// Bytes per second that this broker sends, and that it fetches, for the replicas that moves are
    /// adding, unless one of the two rates above applies to them.
    "replica.move.throttled.rate" [live]: Long(1) = "9223372036854775807"
        => replica_move_throttled_rate: Option<u64>;
    /// Has no effect, since replicas never move between one broker's directories. Kafka's
    /// reassignment tool sets and clears it.
    "replica.alter.log.dirs.io.max.bytes.per.second" [live]: Long(0) = "9223372036854775807";

    // Membership and leadership.

    /// On SIGTERM, hand leaderships to other brokers before stopping.
    "controlled.shutdown.enable": Boolean = "true" => controlled_shutdown_enable: bool;
    /// A broker that has been silent this long is fenced and loses its leaderships.
    "broker.session.timeout.ms": Int(1) = "3000" => broker_session_timeout: Duration;
    /// How often a broker reports to the controller. Must be below the session timeout.
    "broker.heartbeat.interval.ms": Int(1) = "500" => broker_heartbeat_interval: Duration;
    /// Move leadership back to each partition's first replica once that is in sync.
    "auto.leader.rebalance.enable": Boolean = "true" => auto_leader_rebalance_enable: bool;
    /// How often the controller looks for such partitions.
    "leader.imbalance.check.interval.seconds": Long(1) = "5"
        => leader_imbalance_check_interval: Duration;

    // Consumer groups.

    /// Partitions of the offsets topic, fixed when it is created.
    "offsets.topic.num.partitions": Int(1) = "50" => offsets_topic_num_partitions: i32;
    /// Replicas of the offsets topic. Without it, one for each broker up to three, growing as
    /// brokers join.
    "offsets.topic.replication.factor": Short(1) => offsets_topic_replication_factor: Option<i16>;
    /// The segment size of the offsets topic, fixed when it is created. The newest segment is never
    /// compacted, so this is what a busy partition takes on disk and a new coordinator reads.
    "offsets.topic.segment.bytes": Int(MIN_SEGMENT_BYTES) = "8388608"
        => offsets_topic_segment_bytes: usize;
    /// How long an offset commit waits for the in-sync replicas.
    "offsets.commit.timeout.ms": Int(1) = "5000" => offsets_commit_timeout: Duration;
    /// The longest metadata string on a committed offset.
    "offset.metadata.max.bytes": Int(0) = "4096" => offset_metadata_max_bytes: usize;
    /// How long offsets outlive their group's last member, or their commit if no member reads them.
    "offsets.retention.minutes": Int(1) = "10080" => offsets_retention: Duration;
    /// How often expired offsets and groups are removed.
    "offsets.retention.check.interval.ms": Long(1) = "600000"
        => offsets_retention_check_interval: Duration;
    /// The shortest session timeout that a member may ask for.
    "group.min.session.timeout.ms": Int(0) = "6000" => group_min_session_timeout: Duration;
    /// The longest session timeout that a member may ask for.
    "group.max.session.timeout.ms": Int(1) = "1800000" => group_max_session_timeout: Duration;
    /// How long an empty group waits for more members before its first rebalance.
    "group.initial.rebalance.delay.ms": Int(0) = "3000" => group_initial_rebalance_delay: Duration;
    /// The most members in one group.
    "group.max.size": Int(1) = "2147483647" => group_max_size: usize;
    /// The memory for groups, members and offsets, beyond which this broker takes no new ones.
    "group.memory.max.bytes": Long(1) = "268435456" => group_memory_max_bytes: usize;

    // Groups under the consumer protocol.

    /// The assignors that members may choose from. The first is the default.
    "group.consumer.assignors": AnyOf(&["uniform", "range"]) = "uniform,range"
        => group_consumer_assignors: Vec<String>;
    /// The most members in one such group.
    "group.consumer.max.size": Int(1) = "2147483647" => group_consumer_max_size: usize;
    /// Which way a group with members may move between the classic and the consumer protocol.
    "group.consumer.migration.policy": OneOf(&["bidirectional", "upgrade", "downgrade", "disabled"])
        = "bidirectional" => group_consumer_migration_policy: MigrationPolicy;
    /// The default for consumer.session.timeout.ms.
    "group.consumer.session.timeout.ms": Int(1) = "45000";
    /// The least that a group may set it to.
    "group.consumer.min.session.timeout.ms": Int(1) = "45000";
    /// The most that a group may set it to.
    "group.consumer.max.session.timeout.ms": Int(1) = "60000";
    /// The default for consumer.heartbeat.interval.ms.
    "group.consumer.heartbeat.interval.ms": Int(1) = "5000";
    /// The least that a group may set it to.
    "group.consumer.min.heartbeat.interval.ms": Int(1) = "5000";
    /// The most that a group may set it to.
    "group.consumer.max.heartbeat.interval.ms": Int(1) = "15000";
    /// The default for consumer.assignment.interval.ms.
    "group.consumer.assignment.interval.ms" [live]: Int(0) = "1000";
    /// The least that a group may set it to.
    "group.consumer.min.assignment.interval.ms": Int(0) = "0";
    /// The most that a group may set it to.
    "group.consumer.max.assignment.interval.ms": Int(0) = "15000";

    // Transactions.

    /// Partitions of the transactions topic, fixed when it is created.
    "transaction.state.log.num.partitions": Int(1) = "50"
        => transaction_state_log_num_partitions: i32;
    /// Replicas of the transactions topic. Without it, one for each broker up to three, growing as
    /// brokers join.
    "transaction.state.log.replication.factor": Short(1)
        => transaction_state_log_replication_factor: Option<i16>;
    /// The min.insync.replicas with which the transactions topic is created.
    "transaction.state.log.min.isr": Int(1) = "2" => transaction_state_log_min_isr: usize;
    /// The segment size of the transactions topic.
    "transaction.state.log.segment.bytes": Int(MIN_SEGMENT_BYTES) = "104857600"
        => transaction_state_log_segment_bytes: usize;
    /// The longest transaction timeout that a producer may ask for.
    "transaction.max.timeout.ms": Int(1) = "900000" => transaction_max_timeout: Duration;
    /// Forget a transactional id that has had no transaction for this long.
    "transactional.id.expiration.ms": Int(1) = "604800000" => transactional_id_expiration: Duration;
    /// Whether a leader asks the coordinator before it takes a transaction's first records, so that
    /// a late write cannot open a transaction which nobody ends.
    "transaction.partition.verification.enable" [live]: Boolean = "true"
        => transaction_partition_verification_enable: bool;
    /// The memory for transactional ids and their transactions, beyond which this broker takes no
    /// new ids.
    "transaction.memory.max.bytes": Long(1) = "268435456" => transaction_memory_max_bytes: usize;
}
