//! Checks a live change of listeners. Only the broker itself knows those that it started with.

use klamm_metadata::{ConfigChange, ConfigEdit, ConfigResource};
use klamm_settings::{Configs, LISTENER_SETTINGS, SettingsError, validate_live_broker};
use klamm_wire::ApiError;

use super::invalid;
use crate::broker::Broker;
use crate::network::Listener;
use crate::replication::Hosted;

/// Also turns APPEND and SUBTRACT into SET, since the controller would start from its own list.
pub fn check(broker: &Broker, hosted: &Hosted, change: &mut ConfigChange) -> Result<(), ApiError> {
    let is_about_listeners = |key: &String| LISTENER_SETTINGS.contains(&key.as_str());
    let Some((first, _)) = change.edits.iter().find(|(key, _)| is_about_listeners(key)) else {
        return Ok(());
    };
    let id = match change.resource {
        ConfigResource::Broker(id) => id,
        ConfigResource::Cluster => return Err(invalid(format!("set {first} for one broker"))),
        ConfigResource::Topic(_) | ConfigResource::Group(_) => return Ok(()),
    };

    let now = &hosted.settings;
    let mut live = if change.replaces_all {
        Configs::new()
    } else {
        hosted.image().broker_configs(id).clone()
    };
    live.retain(|key, _| is_about_listeners(key));
    for (key, edit) in change.edits.iter_mut().filter(|(key, _)| is_about_listeners(key)) {
        let current = || now.describe().into_iter().find(|it| it.name == *key)?.value;
        match edit.applied_to(|| current().unwrap_or_default()) {
            Some(value) => {
                live.insert(key.clone(), value.clone());
                *edit = ConfigEdit::Set(value);
            }
            None => _ = live.remove(key),
        }
    }

    let refuse = |error: SettingsError| invalid(error.to_string());
    let then = now.with_live(&Configs::new(), &validate_live_broker(&live).map_err(refuse)?);
    let added = then.checked_live_listeners().map_err(refuse)?;
    let open = now.live_listeners();
    for endpoint in added {
        // A listener that is open already keeps its port until the change is applied.
        if !open.iter().any(|other| other.port == endpoint.port) {
            Listener::open(&endpoint, &then, broker)
                .map_err(|error| invalid(format!("cannot listen on {endpoint}: {error}")))?;
        }
    }
    Ok(())
}
