//! The features that ApiVersions reports, and UpdateFeatures. Each has the one level that a
//! release implements, so none can be changed.

use klamm_metadata::Sequence;
use klamm_metadata::access::Operation::Alter;
use klamm_wire::messages::api_versions::{
    ApiVersionsResponse, FinalizedFeatureKey, SupportedFeatureKey,
};
use klamm_wire::messages::update_features::{
    FeatureUpdateKey, UpdatableFeatureResult, UpdateFeaturesRequest, UpdateFeaturesResponse,
};
use klamm_wire::{ApiError, ErrorCode};

use crate::api::{Context, Reply};
use crate::security::Resource;

const LEVELS: [(&str, i16); 4] = [
    ("eligible.leader.replicas.version", 1),
    ("group.version", 1),
    // Kafka 4.4's. It says nothing about Klamm's own formats: tools read it as the release.
    ("metadata.version", 33),
    ("transaction.version", 2),
];

/// Kafka's other features, which are at level 0.
const OFF: [&str; 3] = ["kraft.version", "share.version", "streams.version"];

/// An upgrade, a safe downgrade and an unsafe one.
const UPGRADE_TYPES: [i8; 3] = [1, 2, 3];

/// Clients keep the levels with the highest epoch. A broker that has yet to join has none to give.
pub(super) fn advertise(response: &mut ApiVersionsResponse, as_of: Option<Sequence>) {
    for (name, level) in LEVELS {
        let supported =
            SupportedFeatureKey { name: name.into(), min_version: level, max_version: level };
        response.supported_features.push(supported);
        response.finalized_features.extend(as_of.map(|_| FinalizedFeatureKey {
            name: name.into(),
            min_version_level: level,
            max_version_level: level,
        }));
    }
    response.finalized_features_epoch = as_of.and_then(|it| it.0.try_into().ok()).unwrap_or(-1);
}

/// As in Kafka, one refusal fails the whole request.
pub fn update_features(
    _: Context,
    request: UpdateFeaturesRequest,
    reply: Reply<UpdateFeaturesRequest>,
) {
    let invalid = request.feature_updates.iter().find_map(refusal);
    let invalid = invalid.map(|cause| ApiError::new(ErrorCode::INVALID_UPDATE_VERSION, cause));
    if let Some(error) = reply.access.require(Alter, Resource::Cluster).err().or(invalid) {
        return reply.send(&UpdateFeaturesResponse {
            error_code: error.code,
            error_message: Some(error.message),
            ..Default::default()
        });
    }
    // The versions that have results spell out a success.
    let error_code = ErrorCode::NONE;
    let results = (request.feature_updates.into_iter()).map(|update| UpdatableFeatureResult {
        feature: update.feature,
        error_code,
        error_message: Some(error_code.to_string()),
    });
    reply.send(&UpdateFeaturesResponse { results: results.collect(), ..Default::default() });
}

fn refusal(update: &FeatureUpdateKey) -> Option<String> {
    let FeatureUpdateKey { feature, max_version_level: asked, upgrade_type, .. } = update;
    let level = LEVELS.iter().find(|(name, _)| name == feature).map_or(0, |&(_, level)| level);
    let reason = if !UPGRADE_TYPES.contains(upgrade_type) {
        format!("there is no upgrade of type {upgrade_type}")
    } else if *asked == level && (level > 0 || OFF.contains(&feature.as_str())) {
        return None;
    } else if level == 0 {
        "Klamm does not have that feature".to_owned()
    } else {
        format!("this release of Klamm works only at level {level}")
    };
    Some(format!("cannot set {feature:.100} to level {asked}: {reason}"))
}
