//! Keeps `docs/record.schema.json` in step with the types.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;

use super::{ResultFile, WatchFile};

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
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/record.schema.json");
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        std::fs::write(file, &generated).unwrap();
    }
    let stored = std::fs::read_to_string(file).unwrap().replace("\r\n", "\n");
    assert!(stored == generated, "run `INSTA_UPDATE=always cargo test snapshot`");
}
