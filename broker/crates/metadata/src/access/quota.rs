//! Byte rates by user and client id. Their JSON is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Produce,
    Fetch,
}

impl Direction {
    pub const ALL: [Self; 2] = [Self::Produce, Self::Fetch];

    /// The quota's name in Kafka.
    pub fn key(self) -> &'static str {
        match self {
            Self::Produce => "producer_byte_rate",
            Self::Fetch => "consumer_byte_rate",
        }
    }
}

/// In bytes per second, on each broker.
pub type Rates = BTreeMap<Direction, u64>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntityName {
    /// Each that has no quota of its own.
    Default,
    Named(String),
}

/// Whom a quota is for. Clients that agree in the parts that it has share the rate.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Entity {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user: Option<EntityName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_id: Option<EntityName>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Quotas(pub BTreeMap<Entity, Rates>);

impl Quotas {
    /// The most specific quota, as Kafka ranks them: by user first, and then by client id.
    pub fn find(
        &self,
        user: &str,
        client_id: &str,
        direction: Direction,
    ) -> Option<(&Entity, u64)> {
        if self.0.is_empty() {
            return None;
        }
        let ranked =
            |name: &str| [Some(EntityName::Named(name.into())), Some(EntityName::Default), None];
        let mut entity = Entity::default();
        // Each client id is swapped in and back out, so that it is allocated once for all users.
        let mut client_ids = ranked(client_id);
        for user in ranked(user) {
            entity.user = user;
            for client_id in &mut client_ids {
                std::mem::swap(&mut entity.client_id, client_id);
                let found = self.0.get_key_value(&entity);
                if let Some(found) =
                    found.and_then(|(it, rates)| Some((it, *rates.get(&direction)?)))
                {
                    return Some(found);
                }
                std::mem::swap(&mut entity.client_id, client_id);
            }
        }
        None
    }
}
