//! Follows every commit to the brokers' metadata, so that no moment under the minimum ISR escapes.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use klamm_metadata::View;
use klamm_metadata::head::{Chunk, Head};

use super::command::parse;
use super::{Install, eventually};

const HEAD: &str = "clustermetadata/main-head";

/// A watch on the cluster `main`. It needs the API server throughout.
pub struct Commits<'a> {
    install: &'a Install,
    kubectl: Child,
    reader: JoinHandle<()>,
    views: Arc<Mutex<Vec<View>>>,
}

impl<'a> Commits<'a> {
    pub fn follow(install: &'a Install) -> Self {
        // Chunks too: by the time a head that names one is read here, it may have been deleted.
        let mut watch = install.kubectl_command(&["get", "clustermetadata", "--watch"]);
        watch.arg(r#"--output=jsonpath={.metadata.name} {.spec}{"\n"}"#).stdout(Stdio::piped());
        let mut kubectl = watch.spawn().unwrap();
        let objects = BufReader::new(kubectl.stdout.take().unwrap());
        let views = Arc::new(Mutex::new(Vec::<View>::new()));
        let seen = views.clone();
        let reader = thread::spawn(move || {
            let mut chunks = BTreeMap::new();
            for line in objects.lines().map_while(Result::ok) {
                let (name, spec) = line.split_once(' ').unwrap();
                if let Some(chunk) = name.strip_prefix("main-chunk-") {
                    chunks.insert(chunk.parse().unwrap(), Chunk::from_json(parse(spec)).unwrap());
                } else if name == "main-head" {
                    let (head, mut seen) = (Head::from_json(parse(spec)), seen.lock().unwrap());
                    let view = head.unwrap().view(seen.last(), &chunks).unwrap();
                    seen.push(view);
                }
            }
        });
        let commits = Self { install, kubectl, reader, views };
        commits.latest();
        commits
    }

    /// The metadata as it is now.
    pub fn latest(&self) -> View {
        let sequence = self.install.get(HEAD)["spec"]["sequence"].as_u64().unwrap();
        eventually("the watch has every commit", || {
            assert!(!self.reader.is_finished(), "the watch of {HEAD} has ended");
            let last = self.views.lock().unwrap().last().cloned();
            last.filter(|view| view.sequence.0 >= sequence).ok_or(format!("not yet {sequence}"))
        })
    }

    /// Fails if any commit since the last call left a partition under its minimum ISR, unless its
    /// topic is `exempt`. Returns the state at the last call, and after each commit.
    #[track_caller]
    pub fn assert_min_isr_held(&self, exempt: &[&str]) -> Vec<View> {
        self.latest();
        let views = {
            let mut kept = self.views.lock().unwrap();
            let last = kept.last().cloned();
            std::mem::replace(&mut *kept, Vec::from_iter(last))
        };
        for (view, sequence) in views.iter().zip(views[0].sequence.0..) {
            assert_eq!(view.sequence.0, sequence, "the watch has missed a commit");
            for topic in view.image.topics().filter(|it| !exempt.contains(&it.name.as_str())) {
                for (index, partition) in topic.partitions.iter().enumerate() {
                    assert!(
                        partition.isr.len() >= topic.min_isr(partition),
                        "commit {sequence} took {}-{index} under its minimum ISR: {partition:?}",
                        topic.name
                    );
                }
            }
        }
        views
    }
}

impl Drop for Commits<'_> {
    fn drop(&mut self) {
        let _ = self.kubectl.kill();
        let _ = self.kubectl.wait();
    }
}
