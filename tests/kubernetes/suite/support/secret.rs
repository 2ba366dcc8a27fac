//! A User's Secret as files beside the test, and librdkafka connecting with them.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};

use super::command::{parse, run};
use super::resources::{manifest, text};
use super::{Install, eventually};

pub struct Mounted(PathBuf);

impl Mounted {
    pub fn path(&self, file: &str) -> PathBuf {
        self.0.join(file)
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap()
    }

    /// The first record of a partition, as librdkafka reads it, or why it cannot.
    pub fn kcat(&self, topic: &str, partition: usize) -> Result<String, String> {
        let mut kcat = Command::new("timeout");
        kcat.args(["30", "kcat", "-F"]).arg(self.path("librdkafka.properties"));
        run(kcat.args(["-C", "-c1", "-e", "-t", topic, "-p", &partition.to_string()]), "")
    }

    #[track_caller]
    pub fn await_refusal(&self, topic: &str, cause: &str) {
        eventually(&format!("librdkafka hears {cause:?}"), || match self.kcat(topic, 0) {
            Err(error) if error.contains(cause) => Ok(()),
            other => Err(format!("{other:?}")),
        });
    }
}

impl Install {
    fn mount_path(&self, user: &str) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(&self.namespace).join(user)
    }

    pub fn add_user(&self, name: &str, mut spec: Value) -> Mounted {
        spec["mountPath"] = json!(self.mount_path(name));
        self.apply(&manifest("User", name, spec));
        self.await_ready(&format!("user/{name}"));
        self.mount(name)
    }

    /// Replaces the files with those that the Secret has now.
    pub fn mount(&self, user: &str) -> Mounted {
        let mounted = Mounted(self.mount_path(user));
        fs::create_dir_all(&mounted.0).unwrap();
        for (file, content) in self.secret(user) {
            fs::write(mounted.path(&file), content).unwrap();
        }
        mounted
    }

    pub fn secret(&self, name: &str) -> BTreeMap<String, String> {
        let data: BTreeMap<String, Value> =
            parse(&self.get(&format!("secret/{name}"))["data"].to_string());
        let decode =
            |value| String::from_utf8(BASE64_STANDARD.decode(text(value)).unwrap()).unwrap();
        data.iter().map(|(file, value)| (file.clone(), decode(value))).collect()
    }
}
