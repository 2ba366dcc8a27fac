//! UpdateFeatures: changes the levels of cluster-wide features.

use crate::{ErrorCode, api, structs};

api!(UPDATE_FEATURES: UpdateFeaturesRequest => UpdateFeaturesResponse, versions 0..=2, flexible from 0);

structs! {
    pub struct UpdateFeaturesRequest {
        timeout_ms: i32 = 60000,
        feature_updates: Vec<FeatureUpdateKey>,
        validate_only: bool [1..],
    }

    pub struct FeatureUpdateKey {
        feature: String,
        max_version_level: i16,
        allow_downgrade: bool [0..=0],
        /// 1: upgrade; 2: safe downgrade; 3: unsafe downgrade.
        upgrade_type: i8 [1..] = 1,
    }

    pub struct UpdateFeaturesResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        results: Vec<UpdatableFeatureResult> [0..=1],
    }

    pub struct UpdatableFeatureResult {
        feature: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
