//! Keeps the tables in `docs/settings.md` equal to the tables in the code.

use std::path::Path;
use std::{env, fs};

use crate::broker::BROKER;
use crate::foreign::{GUARDS, INAPPLICABLE, UNSUPPORTED_TOPIC};
use crate::group::GROUP;
use crate::layers::is_live;
use crate::table::Setting;
use crate::topic::TOPIC;

const MARKER: &str =
    "<!-- Generated from here on, by: UPDATE_DOCS=1 cargo test -p klamm-settings -->\n";

fn code(text: &str) -> String {
    if text.is_empty() { "empty".into() } else { format!("`{text}`") }
}

fn codes(names: &[&str]) -> String {
    names.iter().map(|name| code(name)).collect::<Vec<_>>().join(", ")
}

fn section(title: &str, header: &str, rows: impl Iterator<Item = String>) -> String {
    let rule = "---|".repeat(header.split('|').count());
    let rows: String = rows.map(|row| format!("| {row} |\n")).collect();
    format!("\n## {title}\n\n| {header} |\n|{rule}\n{rows}")
}

fn row(setting: &Setting, fourth: &str) -> String {
    let default = setting.default.map(code).unwrap_or_default();
    let allowed = setting.rule.allowed();
    format!("`{}` | {default} | {allowed} | {fourth} | {}", setting.name, setting.help)
}

fn tables() -> String {
    let live = |setting: &Setting| if is_live(setting) { "yes" } else { "" };
    [
        section(
            "Broker settings",
            "name | default | allowed | live | meaning",
            BROKER.iter().map(|setting| row(setting, live(setting))),
        ),
        section(
            "Topic settings",
            "name | default | allowed | falls back on | meaning",
            TOPIC.iter().map(|setting| row(setting, &codes(setting.behind))),
        ),
        section(
            "Group settings",
            "name | default | allowed | falls back on | meaning",
            GROUP.iter().map(|setting| row(setting, &codes(setting.behind))),
        ),
        section(
            "Kafka's broker settings that stop the start",
            "name | why",
            GUARDS.iter().map(|(name, _, risk)| format!("`{name}` | {risk}")),
        ),
        section(
            "Kafka's broker settings that get a warning",
            "names | why",
            INAPPLICABLE.iter().map(|(why, names)| format!("{} | {why}", codes(names))),
        ),
        section(
            "Kafka's topic settings that are not supported",
            "name | the one value accepted",
            UNSUPPORTED_TOPIC
                .iter()
                .map(|(name, _, default, _)| format!("`{name}` | {}", code(default))),
        ),
    ]
    .concat()
}

#[test]
fn the_reference_page_matches_the_tables() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../docs/settings.md");
    let page = fs::read_to_string(&path).unwrap();
    let (prose, _) = page.split_once(MARKER).expect("docs/settings.md keeps its marker");
    let expected = format!("{prose}{MARKER}{}", tables());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    assert!(
        fs::read_to_string(&path).unwrap() == expected,
        "docs/settings.md is out of date; run: UPDATE_DOCS=1 cargo test -p klamm-settings"
    );
}
