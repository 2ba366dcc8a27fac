//! The parts of a KafkaCluster that are about moving partitions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cluster::quantity;

/// How fast partitions move between brokers.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rebalance {
    /// The most that each broker sends, and the most that it receives, for replicas being added.
    /// It must exceed what producers write to the partitions that move.
    #[serde(default = "default_bytes_per_second")]
    #[schemars(regex(pattern = r"^[1-9][0-9]{0,5}(k|Ki|[MG]i?)$"))]
    pub bytes_per_second: String,
    /// The most partitions that a rebalance copies at a time.
    #[serde(default = "default_concurrent_moves")]
    #[schemars(range(min = 1, max = 10_000))]
    pub concurrent_moves: i32,
}

fn default_bytes_per_second() -> String {
    "50Mi".to_owned()
}

fn default_concurrent_moves() -> i32 {
    50
}

impl Rebalance {
    /// `bytes_per_second` as the value of a broker setting.
    pub fn rate(&self) -> String {
        quantity::bytes(&self.bytes_per_second).unwrap_or_default().to_string()
    }
}

impl Default for Rebalance {
    fn default() -> Self {
        Self {
            bytes_per_second: default_bytes_per_second(),
            concurrent_moves: default_concurrent_moves(),
        }
    }
}

/// The rebalance under way, or else the last one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RebalanceStatus {
    /// The number of brokers that the partitions were spread over. Absent during a rebalance.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub balanced_brokers: Option<i32>,
    /// The value of the annotation `klamm.dev/rebalance` that was last carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
    /// Partitions that are being copied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions_moving: Option<i32>,
    /// Partitions that wait for their turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions_waiting: Option<i32>,
    /// About how much is still to be copied, such as 120Gi.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes_left: Option<String>,
}
