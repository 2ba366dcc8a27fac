//! All that is kept out of the comparison: what two runs of Kafka itself would not agree on, and
//! the wording of messages.

use std::collections::HashMap;
use std::fmt::Debug;

use klamm_wire::ApiKey;
use uuid::Uuid;
use uuid::fmt::Hyphenated;

use super::records;
use super::value::{NO_TOPIC_ID, NULL, Value};
use crate::drive::batches::{START_MS, now_ms};

const RUN: &str = "run";

/// The lists whose order Kafka leaves to a hash map or set.
const UNORDERED: &[(ApiKey, &[&str])] = &[
    (
        ApiKey::ADD_PARTITIONS_TO_TXN,
        &[
            "results_by_transaction",
            "topic_results",
            "results_by_topic_v3_and_below",
            "results_by_partition",
        ],
    ),
    (ApiKey::ALTER_CLIENT_QUOTAS, &["entries", "entity"]),
    (ApiKey::ALTER_REPLICA_LOG_DIRS, &["results", "partitions"]),
    (ApiKey::ALTER_USER_SCRAM_CREDENTIALS, &["results"]),
    (ApiKey::API_VERSIONS, &["supported_features", "finalized_features"]),
    (
        ApiKey::CONSUMER_GROUP_DESCRIBE,
        &["groups", "members", "subscribed_topic_names", "topic_partitions", "partitions"],
    ),
    (ApiKey::CONSUMER_GROUP_HEARTBEAT, &["topic_partitions", "partitions"]),
    (ApiKey::CREATE_TOPICS, &["configs"]),
    (ApiKey::DELETE_ACLS, &["matching_acls"]),
    (ApiKey::DELETE_GROUPS, &["results"]),
    (ApiKey::DELETE_RECORDS, &["topics", "partitions"]),
    (ApiKey::DELETE_TOPICS, &["responses"]),
    (ApiKey::DESCRIBE_ACLS, &["resources", "acls"]),
    (ApiKey::DESCRIBE_CLIENT_QUOTAS, &["entries", "entity", "values"]),
    (ApiKey::DESCRIBE_CLUSTER, &["brokers"]),
    (ApiKey::DESCRIBE_CONFIGS, &["configs"]),
    (ApiKey::DESCRIBE_GROUPS, &["groups", "members"]),
    (ApiKey::DESCRIBE_LOG_DIRS, &["topics", "partitions"]),
    (ApiKey::DESCRIBE_PRODUCERS, &["active_producers"]),
    (ApiKey::DESCRIBE_TRANSACTIONS, &["topics", "partitions"]),
    (ApiKey::DESCRIBE_USER_SCRAM_CREDENTIALS, &["results", "credential_infos"]),
    (ApiKey::ELECT_LEADERS, &["replica_election_results", "partition_result"]),
    (ApiKey::JOIN_GROUP, &["members"]),
    (ApiKey::LIST_CONFIG_RESOURCES, &["config_resources"]),
    (ApiKey::LIST_GROUPS, &["groups"]),
    (ApiKey::LIST_OFFSETS, &["topics", "partitions"]),
    (ApiKey::LIST_PARTITION_REASSIGNMENTS, &["topics", "partitions"]),
    (ApiKey::LIST_TRANSACTIONS, &["transaction_states", "unknown_state_filters"]),
    (ApiKey::METADATA, &["brokers", "topics", "partitions"]),
    (ApiKey::OFFSET_FETCH, &["topics", "partitions"]),
    (ApiKey::PRODUCE, &["responses", "partition_responses"]),
    (ApiKey::SASL_HANDSHAKE, &["mechanisms"]),
    (ApiKey::WRITE_TXN_MARKERS, &["markers", "topics", "partitions"]),
];

/// What one run of a scenario calls its topics and groups, and the ids that its side made up.
pub struct Names {
    prefix: String,
    aliases: HashMap<String, String>,
    ports: [u16; 2],
}

impl Names {
    pub fn new(run: usize, ports: [u16; 2]) -> Self {
        Self { prefix: format!("{RUN}{run:04}-"), aliases: HashMap::new(), ports }
    }

    pub fn own(&self, short: &str) -> String {
        format!("{}{short}", self.prefix)
    }

    pub fn alias(&mut self, id: &impl Debug, name: &str) {
        self.aliases.entry(format!("{id:?}")).or_insert_with(|| format!("<{name}>"));
    }

    pub fn normalise(&self, api: ApiKey, answer: &mut Value) {
        self.visit(api, "", answer);
    }

    fn visit(&self, api: ApiKey, field: &str, value: &mut Value) {
        match value {
            Value::Leaf(text) if field == "records" => {
                *value = records::decode(text);
                self.visit(api, "", value);
            }
            Value::Leaf(text) => {
                *text = self
                    .stand_in(api, field, text)
                    .unwrap_or_else(|| text.replace(&self.prefix, ""));
            }
            Value::Struct(fields) => {
                fields.iter_mut().for_each(|(name, value)| self.visit(api, name, value));
            }
            Value::List(entries) => {
                entries.iter_mut().for_each(|entry| self.visit(api, field, entry));
                // Listings also show what belongs to the scenarios that run meanwhile.
                entries.retain(|entry| !entry.key().starts_with(RUN));
                if UNORDERED.iter().any(|(key, lists)| *key == api && lists.contains(&field)) {
                    entries.sort_by_cached_key(|entry| (entry.key().to_owned(), entry.clone()));
                }
            }
        }
    }

    fn stand_in(&self, api: ApiKey, field: &str, text: &str) -> Option<String> {
        let alias = || self.aliases.get(text).cloned();
        let number = text.parse::<i64>().ok();
        let is_set = !matches!(text, NULL | "\"\"" | "-1");
        let fixed = |stand_in: &str| Some(stand_in.to_owned());
        match field {
            "api_key" => Some(ApiKey(number? as i16).to_string()),
            "topic_id" if text != NO_TOPIC_ID => alias().or(fixed("<an id>")),
            "session_id" if text != "0" => alias().or(fixed("<a session>")),
            "member_id" | "leader" if is_set => alias().or_else(|| without_uuid(text)),
            "producer_id" if is_set && api == ApiKey::INIT_PRODUCER_ID => {
                alias().or(fixed("<an id>"))
            }
            "producer_id" => alias(),
            "cluster_id" | "finalized_features_epoch" | "log_dir" if is_set => fixed("<set>"),
            // Kafka names a broker at random.
            "controller_id" if matches!(number, Some(0 | 1)) => fixed("<a broker>"),
            "port" => {
                let broker = self.ports.iter().position(|&port| number == Some(port.into()));
                broker.map(|broker| format!("<broker {broker}'s>")).or_else(alias)
            }
            "total_bytes" | "usable_bytes" if number? > 0 => fixed("<bytes>"),
            "error_message" | "batch_index_error_message" | "documentation" => {
                fixed(if is_set { "<text>" } else { NULL })
            }
            _ if field.ends_with("timestamp")
                || matches!(field, "log_append_time_ms" | "transaction_start_time_ms") =>
            {
                (*START_MS..=now_ms()).contains(&number?).then(|| "<now>".into())
            }
            _ => None,
        }
    }
}

/// A classic member's id is its client or instance id, and a UUID.
fn without_uuid(quoted: &str) -> Option<String> {
    let id = quoted.trim_matches('"');
    let (start, uuid) = id.split_at_checked(id.len().checked_sub(Hyphenated::LENGTH)?)?;
    Uuid::try_parse(uuid).ok().map(|_| format!("{start}<uuid>"))
}
