//! The examples in `manifests/`.

use std::fs;
use std::path::PathBuf;

use crate::support::client::Client;
use crate::support::{Install, in_repository};

#[test]
fn every_example_turns_ready() {
    let install = Install::with_values(&["cluster.create=false"]);
    assert!(install.list("kafkaclusters", &[]).is_empty());

    // In the order of their names, which has the group before its topic and its cluster.
    let mut files: Vec<_> = fs::read_dir(in_repository("manifests"))
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort();
    let apply = |file: &PathBuf| {
        install.kubectl(&["apply", "--output=name", "--filename", file.to_str().unwrap()])
    };
    let objects: String = files.iter().map(apply).collect();
    for object in objects.lines() {
        install.await_ready(object);
    }

    let client = Client::start(&install, "main");
    let topic = client.healthy_topic("orders");
    assert_eq!(topic.partitions.len(), 12);
    assert_eq!(topic.config("retention.ms"), Some("86400000"));
    let placed = client.topic("Price_Cache").unwrap().partitions.into_iter().map(|it| it.replicas);
    assert_eq!(placed.collect::<Vec<_>>(), [[0, 1, 2], [1, 2, 0]]);
}
