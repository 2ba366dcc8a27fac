//! Generates `docs/resources.md` from the definitions, and fails when the page has drifted.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use serde_json::{Value, json};

const INTRODUCTION: &str = "\
# Resources

<!-- Generated from the operator's types. After a change, run `UPDATE_DOCS=1 cargo test -p klamm-operator`. -->

Every field of the resources in `klamm.dev/v1`; `kubectl explain` shows the same. How they behave is in
[Operations](operations.md), [Topic](topic-resource.md), [ConsumerGroup](consumer-group-resource.md) and
[User](user-resource.md).
";

/// Kubernetes defines and documents what is in these.
const BORROWED: [&str; 5] =
    ["affinity", "conditions", "imagePullSecrets", "tolerations", "topologySpreadConstraints"];

fn page() -> String {
    let mut page = INTRODUCTION.to_owned();
    for definition in super::definitions().map(|it| json!(it.spec)) {
        let root = &definition["versions"][0]["schema"]["openAPIV3Schema"];
        if root["properties"]["status"].is_null() {
            continue;
        }
        let kind = text(&definition["names"]["kind"]);
        write!(page, "\n## {kind}\n\n{}\n\n", text(&root["description"])).unwrap();
        page.push_str("| field | type | default | meaning |\n|---|---|---|---|\n");
        for part in ["spec", "status"] {
            write_fields(&mut page, part, &root["properties"][part]);
        }
    }
    page
}

fn write_fields(page: &mut String, path: &str, object: &Value) {
    for (name, field) in object["properties"].as_object().into_iter().flatten() {
        let is_required = object["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
        let default = match &field["default"] {
            Value::Null if is_required && path.starts_with("spec") => "required".to_owned(),
            Value::Null | Value::Object(_) | Value::Array(_) => String::new(),
            Value::String(word) => format!("`{word}`"),
            other => other.to_string(),
        };
        let meaning = text(&field["description"]).replace('\n', " ").replace('|', r"\|");
        writeln!(page, "| `{path}.{name}` | {} | {default} | {meaning} |", kind(field)).unwrap();
        if !BORROWED.contains(&name.as_str()) {
            write_fields(page, &format!("{path}.{name}"), field);
            write_fields(page, &format!("{path}.{name}[]"), &field["items"]);
        }
    }
}

fn kind(field: &Value) -> String {
    if let Some(choices) = field["enum"].as_array() {
        let words = choices.iter().filter_map(Value::as_str).map(|word| format!("`{word}`"));
        return words.collect::<Vec<_>>().join(", ");
    }
    match text(&field["type"]) {
        "array" => format!("[{}]", kind(&field["items"])),
        "object" if field["properties"].is_null() => "map".to_owned(),
        "" => "integer or string".to_owned(),
        other => other.to_owned(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[test]
fn the_reference_page_matches_the_types() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/resources.md");
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, page()).unwrap();
    }
    let is_current = fs::read_to_string(path).unwrap() == page();
    assert!(is_current, "docs/resources.md has drifted: run this test with UPDATE_DOCS=1");
}
