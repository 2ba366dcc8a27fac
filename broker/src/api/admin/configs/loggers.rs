//! The levels of a broker's loggers. As in Kafka, they are not stored.

use klamm_metadata::ConfigEdit;
use klamm_settings::Source;
use klamm_wire::messages::describe_configs::DescribeConfigsResourceResult;
use klamm_wire::{ApiError, ErrorCode};
use tracing::level_filters::LevelFilter;

use super::invalid;
use crate::logging::{self, ROOT};

pub fn describe() -> impl Iterator<Item = DescribeConfigsResourceResult> {
    logging::loggers().map(|logger| DescribeConfigsResourceResult {
        name: logger.to_owned(),
        value: Some(logging::level(logger).to_string().to_uppercase()),
        config_source: Source::BrokerLogger as i8,
        ..Default::default()
    })
}

/// Changes all of them, or none.
pub fn alter(edits: &[(String, ConfigEdit)], validate_only: bool) -> Result<(), ApiError> {
    let levels = edits.iter().map(|(name, edit)| {
        let logger = logging::loggers().find(|logger| logger == name).ok_or_else(|| {
            let known = logging::loggers().collect::<Vec<_>>().join(", ");
            invalid_config(format!("there is no logger {name:.100}; expected one of {known}"))
        });
        match edit {
            ConfigEdit::Set(text) => Ok((logger?, Some(level(text)?))),
            ConfigEdit::Delete if name == ROOT => Err(invalid("the root logger needs a level")),
            ConfigEdit::Delete => Ok((logger?, None)),
            ConfigEdit::Append(_) | ConfigEdit::Subtract(_) => {
                Err(invalid("a level is not a list, so it can only be set or deleted"))
            }
        }
    });
    let levels = levels.collect::<Result<Vec<_>, _>>()?;
    if !validate_only {
        levels.into_iter().for_each(|(logger, level)| logging::set_level(logger, level));
    }
    Ok(())
}

fn level(text: &str) -> Result<LevelFilter, ApiError> {
    match text.trim().to_ascii_uppercase().as_str() {
        "OFF" => Ok(LevelFilter::OFF),
        "FATAL" | "ERROR" => Ok(LevelFilter::ERROR),
        "WARN" => Ok(LevelFilter::WARN),
        "INFO" => Ok(LevelFilter::INFO),
        "DEBUG" => Ok(LevelFilter::DEBUG),
        "TRACE" => Ok(LevelFilter::TRACE),
        _ => Err(invalid_config(format!(
            "{text:.100} is no level; expected OFF, FATAL, ERROR, WARN, INFO, DEBUG or TRACE"
        ))),
    }
}

fn invalid_config(cause: String) -> ApiError {
    ApiError::new(ErrorCode::INVALID_CONFIG, cause)
}
