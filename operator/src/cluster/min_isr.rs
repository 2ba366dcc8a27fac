//! The default minimum ISR follows the number of brokers. No I/O.
//!
//! The brokers' files have it too, but there it would change with the controller: in the middle of
//! a roll, while a broker is down. So it falls before a cluster shrinks, and rises after the roll.

use klamm_metadata::{Image, TRANSACTIONS_TOPIC};

use super::pods::BrokerPod;

pub const KEY: &str = "min.insync.replicas";
pub const TRANSACTIONS_KEY: &str = "transaction.state.log.min.isr";
pub const LOW: &str = "1";
const USUAL: &str = "2";

pub fn default_for(brokers: i32) -> &'static str {
    if is_few(brokers) { LOW } else { USUAL }
}

fn is_few(brokers: i32) -> bool {
    (1..=2).contains(&brokers)
}

/// What the default is to be now.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    Low,
    /// A roll may be the one that ends a growth to three, with its last broker away.
    AsItIs,
    Usual,
}

impl Level {
    /// `brokers` is how many there are to be.
    pub fn of(brokers: i32, pods: &[BrokerPod], is_rolling: bool) -> Self {
        if is_few(brokers) || pods.iter().any(|pod| is_few(pod.origin.config.sized_for)) {
            Self::Low
        } else if is_rolling {
            Self::AsItIs
        } else {
            Self::Usual
        }
    }

    /// What to set on the transactions topic, which would keep the value that it was created with.
    pub fn for_transactions(self, configured: Option<usize>, image: &Image) -> Option<String> {
        let wanted = match (configured, self) {
            (Some(configured), _) => configured.to_string(),
            (None, Self::Low) => LOW.to_owned(),
            (None, Self::AsItIs) => return None,
            (None, Self::Usual) => USUAL.to_owned(),
        };
        (image.topic_named(TRANSACTIONS_TOPIC)?.configs.get(KEY) != Some(&wanted)).then_some(wanted)
    }
}
