//! Keeps `docs/record.schema.json` in step with the types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::{ResultFile, WatchFile};
use crate::text::generated::assert_is_current;

/// The result.json of epbench, in format 2. Times are milliseconds.
#[derive(JsonSchema)]
#[serde(untagged, rename = "result.json")]
#[expect(dead_code, reason = "only its schema is used")]
enum AnyResult<'a> {
    Measured(Box<ResultFile<'a>>),
    Watched(Box<WatchFile<'a>>),
}

#[test]
fn snapshot_of_the_schema() {
    let schema = SchemaSettings::draft2020_12().for_serialize().into_generator().into_root_schema_for::<AnyResult>();
    let generated = serde_json::to_string_pretty(&schema).unwrap() + "\n";
    assert_is_current("docs/record.schema.json", &generated);
}
