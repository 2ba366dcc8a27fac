//! IncrementalAlterConfigs, and the older AlterConfigs, which replaces all of a resource's settings.

use klamm_metadata::access::Operation::AlterConfigs;
use klamm_metadata::{Command, ConfigChange, ConfigEdit};
use klamm_wire::ApiError;
use klamm_wire::messages::alter_configs::{AlterConfigsRequest, AlterConfigsResponse};
use klamm_wire::messages::incremental_alter_configs::{
    AlterConfigsResourceResponse, IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse,
};

use super::{BROKER_LOGGER, TOPIC, guard, invalid, listeners, loggers, require_me, resource};
use crate::api::controller::{self, code_and_message};
use crate::api::{Context, Reply};
use crate::security::Access;

const SET: i8 = 0;
const DELETE: i8 = 1;
const APPEND: i8 = 2;
const SUBTRACT: i8 = 3;

/// One resource of either request.
struct Asked {
    kind: i8,
    name: String,
    edits: Result<Vec<(String, ConfigEdit)>, ApiError>,
    replaces_all: bool,
}

pub fn alter_incrementally(
    context: Context,
    request: IncrementalAlterConfigsRequest,
    reply: Reply<IncrementalAlterConfigsRequest>,
) {
    let asked = request.resources.into_iter().map(|it| Asked {
        kind: it.resource_type,
        name: it.resource_name,
        edits: it.configs.into_iter().map(|c| edit(c.name, c.config_operation, c.value)).collect(),
        replaces_all: false,
    });
    let access = reply.access.clone();
    alter(&context, &access, asked.collect(), request.validate_only, move |responses| {
        reply.send(&IncrementalAlterConfigsResponse { responses, ..Default::default() });
    });
}

pub fn replace(context: Context, request: AlterConfigsRequest, reply: Reply<AlterConfigsRequest>) {
    let asked = request.resources.into_iter().map(|it| Asked {
        kind: it.resource_type,
        name: it.resource_name,
        edits: it.configs.into_iter().map(|config| edit(config.name, SET, config.value)).collect(),
        replaces_all: true,
    });
    let access = reply.access.clone();
    alter(&context, &access, asked.collect(), request.validate_only, move |responses| {
        reply.send(&AlterConfigsResponse { responses, ..Default::default() });
    });
}

fn alter(
    context: &Context,
    access: &Access,
    asked: Vec<Asked>,
    validate_only: bool,
    done: impl FnOnce(Vec<AlterConfigsResourceResponse>) + Send + 'static,
) {
    let hosted = context.hosted();
    let me = hosted.settings.node_id;
    let (mut named, mut changes) = (Vec::new(), Vec::new());
    for Asked { kind, name, edits, replaces_all } in asked {
        let settled_here = if let Err(denial) = access.require(AlterConfigs, guard(kind, &name)) {
            Some(Err(denial))
        } else if kind == BROKER_LOGGER && !replaces_all {
            Some(require_me(&name, me).and_then(|()| loggers::alter(&edits?, validate_only)))
        } else if kind == TOPIC && name.is_empty() {
            Some(Err(invalid("name a topic: the defaults for topics are broker settings")))
        } else {
            changes.push(resource(kind, &name, me).and_then(|resource| {
                let mut change = ConfigChange { resource, replaces_all, edits: edits? };
                listeners::check(context.broker, &hosted, &mut change).map(|()| change)
            }));
            None
        };
        named.push((kind, name, settled_here));
    }

    let respond = move |outcomes: Vec<Result<(), ApiError>>| {
        let mut outcomes = outcomes.into_iter();
        let responses = named.into_iter().filter_map(|(resource_type, resource_name, settled)| {
            let (error_code, error_message) =
                code_and_message(&settled.or_else(|| outcomes.next())?);
            Some(AlterConfigsResourceResponse {
                error_code,
                error_message,
                resource_type,
                resource_name,
            })
        });
        done(responses.collect());
    };
    controller::ask(
        context.broker,
        changes.into_iter(),
        |changes| Command::AlterConfigs { changes, validate_only },
        controller::DEFAULT_TIMEOUT,
        move |_, outcomes| respond(outcomes),
    );
}

fn edit(
    name: String,
    operation: i8,
    value: Option<String>,
) -> Result<(String, ConfigEdit), ApiError> {
    let edit = match (operation, value) {
        (SET, Some(value)) => ConfigEdit::Set(value),
        (DELETE, _) => ConfigEdit::Delete,
        (APPEND, Some(items)) => ConfigEdit::Append(items),
        (SUBTRACT, Some(items)) => ConfigEdit::Subtract(items),
        (SET | APPEND | SUBTRACT, None) => return Err(invalid(format!("{name:.100} is null"))),
        _ => return Err(invalid(format!("{name:.100} has the unknown operation {operation}"))),
    };
    Ok((name, edit))
}
