//! DescribeClientQuotas and AlterClientQuotas.

use std::collections::HashSet;

use klamm_metadata::access::Operation::{AlterConfigs, DescribeConfigs};
use klamm_metadata::access::{Direction, Entity, EntityName, Quotas};
use klamm_metadata::{Command, QuotaChange};
use klamm_wire::messages::alter_client_quotas::{
    AlterClientQuotasRequest, AlterClientQuotasResponse, EntryResult, OpData,
};
use klamm_wire::messages::describe_client_quotas::{
    ComponentData, DescribeClientQuotasRequest, DescribeClientQuotasResponse, EntityData,
    EntryData, ValueData,
};
use klamm_wire::{ApiError, ErrorCode};

use super::invalid;
use crate::api::controller::{self, DEFAULT_TIMEOUT, code_and_message};
use crate::api::{Context, Reply};
use crate::security::Resource;

const USER: &str = "user";
const CLIENT_ID: &str = "client-id";
/// Kafka's tools ask about these too. There are never any.
const IP: &str = "ip";

const EXACTLY: i8 = 0;
const THE_DEFAULT: i8 = 1;
const ANY: i8 = 2;

fn parts(entity: &Entity) -> impl Iterator<Item = (&'static str, &EntityName)> {
    let parts = [(USER, &entity.user), (CLIENT_ID, &entity.client_id)];
    parts.into_iter().filter_map(|(kind, name)| Some((kind, name.as_ref()?)))
}

pub fn describe(
    context: Context,
    request: DescribeClientQuotasRequest,
    reply: Reply<DescribeClientQuotasRequest>,
) {
    let allowed = reply.access.require(DescribeConfigs, Resource::Cluster);
    let entries = allowed.and_then(|()| selected(context.hosted().image().quotas(), &request));
    let ((error_code, error_message), entries) = (code_and_message(&entries), entries.ok());
    reply.send(&DescribeClientQuotasResponse {
        error_code,
        error_message,
        entries,
        ..Default::default()
    });
}

fn selected(
    quotas: &Quotas,
    request: &DescribeClientQuotasRequest,
) -> Result<Vec<EntryData>, ApiError> {
    let wanted = request.components.iter().map(component).collect::<Result<Vec<_>, _>>()?;
    let kinds: HashSet<_> = wanted.iter().map(|&(kind, _)| kind).collect();
    if kinds.len() < wanted.len() || (kinds.contains(IP) && kinds.len() > 1) {
        return Err(invalid("a filter names a user, a client id or both, each once"));
    }
    let is_selected = |entity: &Entity| {
        let has = |(kind, name): &(&str, Option<EntityName>)| {
            parts(entity).any(|part| part.0 == *kind && name.as_ref().is_none_or(|it| it == part.1))
        };
        wanted.iter().all(has) && (!request.strict || parts(entity).count() == wanted.len())
    };
    let entries =
        quotas.0.iter().filter(|(entity, _)| is_selected(entity)).map(|(entity, rates)| {
            let entity = parts(entity).map(|(kind, name)| EntityData {
                entity_type: kind.to_owned(),
                entity_name: if let EntityName::Named(name) = name {
                    Some(name.clone())
                } else {
                    None
                },
            });
            let values = rates
                .iter()
                .map(|(it, &rate)| ValueData { key: it.key().to_owned(), value: rate as f64 });
            EntryData { entity: entity.collect(), values: values.collect() }
        });
    Ok(entries.collect())
}

/// A type of entity, and its name unless any will do.
fn component(given: &ComponentData) -> Result<(&str, Option<EntityName>), ApiError> {
    let kind = given.entity_type.as_str();
    let name = match (given.match_type, &given._match) {
        (EXACTLY, Some(name)) => Some(EntityName::Named(name.clone())),
        (THE_DEFAULT, None) => Some(EntityName::Default),
        (ANY, None) => None,
        _ => return Err(invalid("a filter asks for one name, for the default, or for any")),
    };
    let code =
        if kind.is_empty() { ErrorCode::INVALID_REQUEST } else { ErrorCode::UNSUPPORTED_VERSION };
    match [USER, CLIENT_ID, IP].contains(&kind) {
        true => Ok((kind, name)),
        false => Err(ApiError::new(code, format!("there are no quotas by {kind:.100}"))),
    }
}

pub fn alter(
    context: Context,
    request: AlterClientQuotasRequest,
    reply: Reply<AlterClientQuotasRequest>,
) {
    let allowed = reply.access.require(AlterConfigs, Resource::Cluster);
    let entities: Vec<_> = request.entries.iter().map(|entry| entry.entity.clone()).collect();
    let changes = request.entries.into_iter().map(|entry| {
        allowed.clone()?;
        let entity = entity(entry.entity)?;
        let edits = entry.ops.iter().map(edit).collect::<Result<Vec<_>, _>>()?;
        if edits.iter().map(|(direction, _)| direction).collect::<HashSet<_>>().len() < edits.len()
        {
            return Err(invalid("a quota appears twice"));
        }
        Ok(QuotaChange { entity, edits })
    });
    let command = |changes| Command::AlterQuotas { changes, validate_only: request.validate_only };
    controller::ask::<_, ()>(context.broker, changes, command, DEFAULT_TIMEOUT, |_, outcomes| {
        let entries = entities.into_iter().zip(outcomes).map(|(entity, outcome)| {
            let (error_code, error_message) = code_and_message(&outcome);
            EntryResult { error_code, error_message, entity }
        });
        reply.send(&AlterClientQuotasResponse { entries: entries.collect(), ..Default::default() });
    });
}

fn entity(parts: Vec<EntityData>) -> Result<Entity, ApiError> {
    let unfit = || invalid("a quota is for a user, a client id or both, each named once");
    let mut entity = Entity::default();
    for EntityData { entity_type, entity_name } in parts {
        if entity_name.as_deref() == Some("") {
            return Err(invalid("a name cannot be empty; the default has none"));
        }
        let part = match entity_type.as_str() {
            USER => &mut entity.user,
            CLIENT_ID => &mut entity.client_id,
            _ => return Err(unfit()),
        };
        if part.replace(entity_name.map_or(EntityName::Default, EntityName::Named)).is_some() {
            return Err(unfit());
        }
    }
    if entity == Entity::default() { Err(unfit()) } else { Ok(entity) }
}

fn edit(OpData { key, value, remove }: &OpData) -> Result<(Direction, Option<u64>), ApiError> {
    let direction = Direction::ALL.into_iter().find(|it| it.key() == key).ok_or_else(|| {
        invalid(format!(
            "there is no quota {key:.100}; expected producer_byte_rate or consumer_byte_rate"
        ))
    })?;
    let is_rate = (1.0..=i64::MAX as f64).contains(value) && value.fract() == 0.0;
    if !remove && !is_rate {
        return Err(invalid(format!("{key} must be a whole number of bytes per second, above 0")));
    }
    Ok((direction, (!remove).then_some(*value as u64)))
}
