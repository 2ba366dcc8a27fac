//! Directories, their identity, and the folders in them.

use klamm_wire::{BrokerEpoch, ClusterId, ErrorCode};

use super::*;

fn open(root: &TempDir, dirs: &[&str]) -> Result<Volume, LogError> {
    Volume::open(&dirs.iter().map(|dir| root.path().join(dir)).collect::<Vec<_>>(), NODE, 8)
}

fn write(volume: &Volume, name: &LogName, records: usize) -> Log {
    let mut log = volume.open_log(name, LogConfig::default()).unwrap();
    fill(&mut log, records);
    log
}

fn segments_under(path: &Path) -> usize {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| segments_under(&entry.unwrap().path())).sum(),
        Err(_) => path.extension().is_some_and(|extension| extension == "log").into(),
    }
}

fn stored(volume: &Volume) -> Vec<LogName> {
    let mut names: Vec<_> = volume.usage().into_iter().flat_map(|it| it.logs).collect();
    names.sort_by_key(|name| name.id);
    names
}

#[test]
fn a_volume_is_locked_until_its_last_log_is_dropped() {
    let root = TempDir::new().unwrap();
    let volume = open(&root, &["a"]).unwrap();
    assert!(matches!(open(&root, &["b", "a"]), Err(LogError::Locked(_))));
    let log = write(&volume, &name("orders", 1, 0), 0);
    let again = volume.open_log(&name("orders", 1, 0), LogConfig::default());
    assert!(matches!(again, Err(LogError::AlreadyOpen(_))));
    drop(volume);
    assert!(matches!(open(&root, &["a"]), Err(LogError::Locked(_))));
    drop(log);
    assert!(matches!(open(&root, &["a", "a"]), Err(LogError::Locked(_))));
    open(&root, &["a"]).unwrap();
}

#[test]
fn a_volume_refuses_another_node_and_another_cluster() {
    let root = TempDir::new().unwrap();
    let [ours, theirs] = [1, 2].map(|id| ClusterId(Uuid::from_u128(id)));
    open(&root, &["a"]).unwrap().bind_cluster(ours).unwrap();
    open(&root, &["b"]).unwrap().bind_cluster(theirs).unwrap();

    let other_node = Volume::open(&[root.path().join("a")], BrokerId(2), 8);
    assert!(matches!(other_node, Err(LogError::OtherNode { .. })));
    assert!(matches!(open(&root, &["a", "b"]), Err(LogError::OtherCluster { .. })));
    let volume = open(&root, &["a"]).unwrap();
    assert_eq!(volume.cluster_id(), Some(ours));
    assert!(matches!(volume.bind_cluster(theirs), Err(LogError::OtherCluster { .. })));
}

#[test]
fn kafkas_own_data_is_refused_untouched() {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("meta.properties"), "version=1").unwrap();
    let error = open(&root, &["fresh", "."]).unwrap_err().to_string();
    assert!(error.contains("Apache Kafka's data"), "{error}");
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
}

#[test]
fn an_unreadable_or_newer_identity_stops_the_start() {
    let root = TempDir::new().unwrap();
    fs::write(root.path().join("volume.json"), "{").unwrap();
    assert!(matches!(open(&root, &["."]), Err(LogError::DamagedIdentity { .. })));
    fs::write(root.path().join("volume.json"), r#"{"version": 2}"#).unwrap();
    assert!(matches!(open(&root, &["."]), Err(LogError::NewerFormat { found: 2, .. })));
}

#[test]
fn the_id_changes_when_a_directory_is_lost_but_not_when_one_is_added() {
    let root = TempDir::new().unwrap();
    let id = |dirs| open(&root, dirs).unwrap().id();
    let first = id(&["a"]);
    assert_eq!([id(&["a"]), id(&["a", "b"]), id(&["b", "a"])], [first; 3]);

    open(&root, &["a", "b"]).unwrap().mark_clean(BrokerEpoch(4)).unwrap();
    fs::remove_dir_all(root.path().join("b")).unwrap();
    assert_eq!(open(&root, &["a", "b"]).unwrap().clean_epoch(), None);
    let second = id(&["a", "b"]);
    assert_ne!(second, first);
    assert_eq!(id(&["a", "b"]), second);
    assert_ne!(id(&["a"]), second);
}

#[test]
fn the_clean_marker_counts_once_and_only_if_no_log_is_missing() {
    let root = TempDir::new().unwrap();
    let stop_cleanly = || {
        let volume = open(&root, &["a", "b"]).unwrap();
        let mut log = write(&volume, &name("orders", 1, 0), 1);
        log.set_high_watermark(Offset(1));
        volume.checkpoint([log.checkpoint()]).unwrap();
        stop(log);
        volume.mark_clean(BrokerEpoch(4)).unwrap();
    };
    let clean_epoch = || open(&root, &["a", "b"]).unwrap().clean_epoch();
    stop_cleanly();
    assert_eq!([clean_epoch(), clean_epoch()], [Some(BrokerEpoch(4)), None]);
    stop_cleanly();
    fs::remove_dir_all(root.path().join("a/orders-0")).unwrap();
    assert_eq!(clean_epoch(), None);
}

#[test]
fn the_clean_marker_does_not_count_if_a_log_was_cut_or_extended_since() {
    for (change_bytes, is_clean) in [(0, true), (-1, false), (i64::MIN, false), (1, false)] {
        let root = TempDir::new().unwrap();
        let volume = open(&root, &["a"]).unwrap();
        let mut log = write(&volume, &name("orders", 1, 0), 3);
        log.set_high_watermark(Offset(3));
        volume.checkpoint([log.checkpoint()]).unwrap();
        let size_bytes = log.size_bytes().saturating_add_signed(change_bytes);
        stop(log);
        volume.mark_clean(BrokerEpoch(4)).unwrap();
        drop(volume);

        set_len(&root.path().join("a/orders-0/00000000000000000000.log"), size_bytes as usize);
        assert_eq!(open(&root, &["a"]).unwrap().clean_epoch().is_some(), is_clean);
    }
}

#[test]
fn the_metadata_copy_falls_back_on_the_head_before_a_torn_one() {
    let root = TempDir::new().unwrap();
    let reopen = |dirs| open(&root, dirs).unwrap().open_metadata_copy().unwrap();
    let (mut copy, head) = reopen(&["a"]);
    assert_eq!(head, None);
    let chunk = |name: &str| [(name.to_owned(), name.as_bytes().to_vec())];
    copy.write(&[1; 100_000], &chunk("old"), |_| true).unwrap();
    copy.write(b"second", &chunk("new"), |_| true).unwrap();
    copy.write(b"third", &[], |name| name == "new").unwrap();
    drop(copy);

    let (copy, head) = reopen(&["b", "a"]);
    assert_eq!(head.unwrap(), b"third");
    assert_eq!(copy.chunk_names().unwrap(), ["new"]);
    assert_eq!(copy.read_chunk("new").unwrap().unwrap(), b"new");
    drop(copy);
    set_len(&root.path().join("a/metadata.copy/head.1"), 20);
    assert_eq!(reopen(&["a"]).1.unwrap(), b"second");
}

#[test]
fn new_logs_go_to_the_emptiest_directory_and_are_found_again() {
    let root = TempDir::new().unwrap();
    let names = [0, 1, 2, 3].map(|index| name("orders", 1, index));
    let volume = open(&root, &["a"]).unwrap();
    names[..2].iter().for_each(|name| drop(write(&volume, name, 1)));
    drop(volume);
    let volume = open(&root, &["a", "b"]).unwrap();
    names.iter().for_each(|name| drop(write(&volume, name, 1)));
    let usage: Vec<_> = volume.usage().into_iter().map(|directory| directory.logs).collect();
    assert_eq!(usage, [&names[..2], &names[2..]]);
    drop(volume);
    assert_eq!(["a", "b"].map(|dir| segments_under(&root.path().join(dir))), [2, 2]);

    for stranger in ["lost+found", "metadata", "backup-1"] {
        fs::create_dir(root.path().join("a").join(stranger)).unwrap();
    }
    fs::write(root.path().join("a/notes-1"), "").unwrap();
    assert_eq!(stored(&open(&root, &["a", "b"]).unwrap()), names);
}

#[test]
fn names_cannot_leave_the_directory() {
    let root = TempDir::new().unwrap();
    let volume = open(&root, &["a"]).unwrap();
    let topics = ["../out", "/out", "a/b", "", "nul\0", &"x".repeat(250)];
    for name in topics.map(|topic| name(topic, 1, 0)).into_iter().chain([name("orders", 1, -1)]) {
        let refused = volume.open_log(&name, LogConfig::default());
        assert_eq!(refused.unwrap_err().code(), ErrorCode::INVALID_TOPIC_EXCEPTION);
    }
    assert_eq!(segments_under(root.path()), 0);
}

#[test]
fn a_namesake_is_set_aside_until_it_is_wanted_back_or_deleted() {
    let root = TempDir::new().unwrap();
    let [old, new] = [1, 2].map(|id| name(&"x".repeat(249), id, 99_999));
    let volume = open(&root, &["a"]).unwrap();
    let mut displaced = write(&volume, &old, 3);
    assert_eq!(write(&volume, &new, 1).end_offset(), Offset(1));
    assert!(matches!(append(&mut displaced, record_at(0)), Err(LogError::Gone(_))));
    drop((displaced, volume));

    let volume = open(&root, &["a"]).unwrap();
    assert_eq!(stored(&volume), std::slice::from_ref(&new));
    assert_eq!(write(&volume, &old, 0).end_offset(), Offset(3));
    assert_eq!(write(&volume, &new, 0).end_offset(), Offset(1));
    volume.delete_topic(old.id.topic).unwrap();
    volume.purge_deleted().unwrap();
    assert_eq!(segments_under(root.path()), 1);
    volume.delete_logs(&[new.id, old.id]).unwrap();
    volume.purge_deleted().unwrap();
    assert_eq!(segments_under(root.path()), 0);
}

#[test]
fn a_folder_that_lost_its_id_is_neither_adopted_nor_deleted() {
    let root = TempDir::new().unwrap();
    let orders = name("orders", 1, 0);
    drop(write(&open(&root, &["a"]).unwrap(), &orders, 3));
    set_len(&root.path().join("a/orders-0/topic.id"), 0);

    let volume = open(&root, &["a"]).unwrap();
    assert_eq!(stored(&volume), []);
    assert_eq!(write(&volume, &orders, 0).end_offset(), Offset(0));
    volume.purge_deleted().unwrap();
    assert_eq!(segments_under(&root.path().join("a/set-aside")), 1);
}

#[test]
fn a_late_flush_of_a_deleted_log_leaves_its_successor_alone() {
    let root = TempDir::new().unwrap();
    let volume = open(&root, &["a"]).unwrap();
    let orders = name("orders", 1, 0);
    let late = write(&volume, &orders, 3).begin_flush(FlushScope::Final).unwrap().unwrap();
    volume.delete_logs(&[orders.id]).unwrap();
    let mut log = write(&volume, &orders, 3);
    assert_eq!(faults::count_changes(|| log.finish_flush(late.run().unwrap())), 0);
    assert_eq!(log.unflushed_records(), 3);
}

#[test]
fn checkpoints_keep_unopened_logs_and_skip_writes_that_change_nothing() {
    let root = TempDir::new().unwrap();
    let names = [0, 1].map(|index| name("orders", 1, index));
    for name in &names {
        let volume = open(&root, &["a"]).unwrap();
        let mut log = write(&volume, name, 3);
        log.set_high_watermark(Offset(2));
        assert!(faults::inject(0..1, || volume.checkpoint([log.checkpoint()])).0.is_err());
        volume.checkpoint([log.checkpoint()]).unwrap();
        assert_eq!(faults::count_changes(|| volume.checkpoint([log.checkpoint()]).unwrap()), 0);
    }
    let high_watermarks = || {
        let volume = open(&root, &["a"]).unwrap();
        names.each_ref().map(|name| write(&volume, name, 0).high_watermark().0)
    };
    assert_eq!(high_watermarks(), [2, 2]);
    flip_byte(&root.path().join("a/high-watermarks"), 30);
    assert_eq!(high_watermarks(), [0, 0]);
}

#[test]
fn creating_and_flushing_an_empty_log_syncs_nothing() {
    let root = TempDir::new().unwrap();
    let volume = open(&root, &["a"]).unwrap();
    assert_eq!(faults::count_syncs(|| stop(write(&volume, &name("orders", 1, 0), 0))), 0);
}
