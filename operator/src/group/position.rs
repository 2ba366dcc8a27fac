//! A place in a log, as a spec writes it: `earliest`, `latest` or a time.

use std::borrow::Cow;

use k8s_openapi::jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// Kept as text: the pattern admits the 31st of February, and one resource that failed to parse
/// would stop the watch of all the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Position(String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Earliest,
    Latest,
    /// The first record at or after this many milliseconds since 1970, or else the end.
    Time(i64),
}

impl Position {
    pub fn place(&self) -> Result<Place, String> {
        match self.0.as_str() {
            "earliest" => Ok(Place::Earliest),
            "latest" => Ok(Place::Latest),
            text => match text.parse::<Timestamp>() {
                // To a broker, a negative time names an end of the log.
                Ok(time) => Ok(Place::Time(time.as_millisecond().max(0))),
                Err(error) => Err(format!("{text:?} is not a time: {error}")),
            },
        }
    }
}

impl JsonSchema for Position {
    fn schema_name() -> Cow<'static, str> {
        "Position".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": "string",
            "pattern": r"^(earliest|latest|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d))$",
        })
    }
}
