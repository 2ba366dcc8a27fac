//! Topic configs and dynamic broker configs: precedence, description and validation.

use std::time::Duration;

use klamm_wire::BrokerId;

use super::{assert_mentions, configs, settings};
use crate::broker::BROKER;
use crate::group::GROUP;
use crate::table::Setting;
use crate::topic::TOPIC;
use crate::*;

fn named(described: Vec<Described>, name: &str) -> Described {
    described.into_iter().find(|setting| setting.name == name).unwrap()
}

#[test]
fn the_tables_agree_on_defaults() {
    let topic = TOPIC.iter().zip(settings("").describe_topic(&Configs::new()));
    let group = GROUP.iter().zip(settings("").describe_group(&Configs::new()));
    for (setting, described) in topic.chain(group) {
        assert_eq!(described.value.as_deref(), setting.default, "{}", setting.name);
        assert_eq!(described.source, Source::Default);
        assert!(setting.behind.iter().all(|name| Setting::find(BROKER, name).is_some()));
    }
}

#[test]
fn the_finest_retention_unit_wins() {
    let retention = |words| settings(words).topic(&Configs::new()).retention;
    assert_eq!(retention("log.retention.hours=2"), Some(Duration::from_secs(7200)));
    assert_eq!(
        retention("log.retention.hours=2 log.retention.minutes=3"),
        Some(Duration::from_secs(180))
    );
    assert_eq!(
        retention("log.retention.minutes=3 log.retention.ms=4"),
        Some(Duration::from_millis(4))
    );
    assert_eq!(retention("log.retention.hours=-1"), None);
    assert_eq!(settings("log.retention.bytes=-2").topic(&Configs::new()).retention_bytes, None);
    assert_eq!(retention("log.retention.hours=2 log.retention.ms=-1"), None);
}

#[test]
fn a_topic_setting_lists_every_layer_strongest_first() {
    let live = settings("message.max.bytes=4")
        .with_live(&configs("message.max.bytes=3"), &configs("message.max.bytes=2"));
    assert_eq!(live.message_max_bytes, 2);
    assert_eq!(live.topic(&Configs::new()).max_message_bytes, 2);
    let described =
        named(live.describe_topic(&configs("max.message.bytes=1")), "max.message.bytes");
    assert_eq!(
        (described.value.as_deref(), described.source, described.kind),
        (Some("1"), Source::Topic, Kind::Int)
    );
    let layers: Vec<_> = described
        .synonyms
        .iter()
        .map(|layer| (layer.value.as_deref().unwrap(), layer.source as i8))
        .collect();
    assert_eq!(layers, [("1", 1), ("2", 2), ("3", 3), ("4", 4), ("1048588", 5)]);
    assert_eq!(live.with_live(&Configs::new(), &Configs::new()).message_max_bytes, 4);
}

#[test]
fn broker_settings_are_described_with_what_is_in_force() {
    let settings = settings("broker.id=5 log.retention.hours=1");
    let id = named(settings.describe(), "node.id");
    assert_eq!((id.value.as_deref(), id.read_only), (Some("5"), true));
    let hours = named(settings.describe(), "log.retention.hours");
    assert_eq!((hours.source, hours.read_only), (Source::StaticBroker, true));
    let retention = named(settings.describe_topic(&Configs::new()), "retention.ms");
    assert_eq!((retention.value.as_deref(), retention.source), (Some("3600000"), Source::Default));
    assert_eq!(named(settings.describe(), "log.retention.ms").value, None);

    let defaults = describe_live_defaults(&configs("log.retention.ms=9"));
    assert_eq!(defaults.len(), 1);
    assert_eq!(defaults[0].source, Source::DynamicDefaultBroker);
    assert_eq!(defaults[0].synonyms.len(), 1);
}

#[test]
fn coarser_units_and_other_names_are_described_as_kafka_does() {
    let synonyms = |described: Described| -> Vec<_> {
        described.synonyms.iter().map(|it| format!("{} {:?}", it.name, it.source)).collect()
    };
    let given = settings("node.id=5 log.retention.hours=1");
    assert_eq!(synonyms(named(given.describe(), "log.retention.ms")), [""; 0]);
    assert_eq!(named(given.describe(), "broker.id").source, Source::StaticBroker);

    let live = given.with_live(&configs("log.retention.ms=9"), &Configs::new());
    let expected = [
        "log.retention.ms DynamicDefaultBroker",
        "log.retention.hours StaticBroker",
        "log.retention.hours Default",
    ];
    assert_eq!(synonyms(named(live.describe(), "log.retention.ms")), expected);
    assert_eq!(synonyms(named(live.describe_topic(&Configs::new()), "retention.ms")), expected);
}

#[test]
fn stored_configs_that_this_version_cannot_use_are_passed_over() {
    let stored =
        configs("queued.max.requests=1 message.max.bytes=big segment.bytes=1 from.the.future=1");
    let live = settings("").with_live(&stored, &stored);
    assert_eq!(live.queued_max_requests, 500);
    assert_eq!(live.topic(&stored), settings("").topic(&Configs::new()));
}

#[test]
fn what_connect_streams_and_mirror_maker_set_is_accepted() {
    let asked = configs(
        "cleanup.policy=compact,delete segment.bytes=52428800 retention.ms=-1 \
         delete.retention.ms=1000 min.compaction.lag.ms=86400000 min.cleanable.dirty.ratio=0.01 \
         message.timestamp.type=CreateTime segment.index.bytes=52428800 segment.ms=600000",
    );
    assert_eq!(validate_topic(&asked).unwrap(), asked);
    let policy = settings("").topic(&asked).cleanup_policy;
    assert_eq!(policy, CleanupPolicy { delete: true, compact: true });
}

#[test]
fn all_that_is_described_of_a_topic_can_be_set_again() {
    let described = settings("").describe_topic(&Configs::new());
    assert_eq!(named(described.clone(), "remote.storage.enable").value.unwrap(), "false");
    let copy: Configs = described.into_iter().map(|it| (it.name, it.value.unwrap())).collect();
    assert_eq!(validate_topic(&copy).unwrap().len(), TOPIC.len());
}

#[test]
fn fractions_are_spelt_as_java_spells_them() {
    let key = "min.cleanable.dirty.ratio";
    for (asked, kept) in [(".50", "0.5"), ("1", "1.0"), ("0", "0.0"), ("0.0001", "1.0E-4")] {
        assert_eq!(validate_topic(&configs(&format!("{key}={asked}"))).unwrap()[key], kept);
    }
}

#[test]
fn throttled_replicas_are_a_star_or_a_bounded_list() {
    let key = "leader.replication.throttled.replicas";
    let read = |list: &str| {
        let valid = validate_topic(&configs(&format!("{key}={list}")))?;
        Ok::<_, SettingsError>(settings("").topic(&valid).leader_throttled_replicas)
    };
    assert_eq!(read("*").unwrap(), ThrottledReplicas::All);
    let listed = read("0:1,2:3").unwrap();
    assert!(listed.contains(2, BrokerId(3)) && !listed.contains(0, BrokerId(3)));
    assert!(!read("").unwrap().contains(0, BrokerId(0)));
    for bad in ["*,0:1", "0", "0:-1", "a:b"] {
        assert_mentions(read(bad).unwrap_err(), &[key, "PARTITION:BROKER"]);
    }
    assert_mentions(read(&"10:1,".repeat(7000)).unwrap_err(), &[key, "32767 bytes"]);
}

#[test]
fn compaction_lags_must_be_in_order_whichever_layer_gives_them() {
    let settings = settings("log.cleaner.max.compaction.lag.ms=10");
    let check = |words| settings.check_topic(&configs(words));
    assert_eq!(check("min.compaction.lag.ms=10"), Ok(()));
    assert_eq!(check("min.compaction.lag.ms=11 max.compaction.lag.ms=12"), Ok(()));
    assert_mentions(
        check("min.compaction.lag.ms=11").unwrap_err(),
        &["max.compaction.lag.ms", "10"],
    );
    let live =
        settings.with_live(&configs("log.cleaner.min.compaction.lag.ms=11"), &Configs::new());
    assert_mentions(live.check().unwrap_err(), &["log.cleaner.max.compaction.lag.ms"]);
}

#[test]
fn a_groups_configs_stay_within_the_brokers_bounds() {
    let lax = settings("group.consumer.min.session.timeout.ms=1000");
    let own = configs("consumer.session.timeout.ms=6000");
    assert_eq!(lax.check_group(&own), Ok(()));
    assert_eq!(lax.group(&own).session_timeout, Duration::from_secs(6));
    let described = named(lax.describe_group(&own), "consumer.session.timeout.ms");
    assert_eq!((described.value.as_deref(), described.source), (Some("6000"), Source::Group));

    let strict = settings("");
    assert_mentions(strict.check_group(&own).unwrap_err(), &["at least", "45000"]);
    assert_eq!(strict.group(&own).session_timeout, Duration::from_secs(45));
    let refusal = |words| lax.check_group(&configs(words)).unwrap_err();
    assert_mentions(refusal("consumer.heartbeat.interval.ms=15001"), &["at most", "15000"]);
    assert_mentions(refusal("consumer.session.timeout.ms=5000"), &["heartbeat", "less than"]);
}

#[test]
fn a_groups_other_settings_are_refused_by_name() {
    let refusal = |words| validate_group(&configs(words)).unwrap_err();
    for words in ["share.isolation.level=x", "streams.num.standby.replicas=1"] {
        assert_mentions(refusal(words), &[&words[..15], "not supported"]);
    }
    assert_mentions(refusal("session.timeout.ms=1"), &["nearest is consumer.session.timeout.ms"]);
}

#[test]
fn topic_configs_are_normalised() {
    let asked = configs(
        "retention.ms='+5' cleanup.policy=Delete,delete preallocate=FALSE message.timestamp.type=logappendtime",
    );
    let kept = configs("retention.ms=5 cleanup.policy=delete message.timestamp.type=LogAppendTime");
    assert_eq!(validate_topic(&asked).unwrap(), kept);
}

#[test]
fn bad_topic_configs_are_refused_by_name() {
    let refusal = |words: &str| validate_topic(&configs(words)).unwrap_err();
    assert_mentions(refusal("retension.ms=1"), &["retension.ms", "nearest is retention.ms"]);
    assert_mentions(refusal("message.max.bytes=1"), &["nearest is max.message.bytes"]);
    assert_mentions(
        refusal("remote.storage.enable=true"),
        &["remote.storage.enable", "not supported"],
    );
    assert_mentions(refusal("segment.bytes=1024"), &["1024", "1048576"]);
    let long = "é".repeat(40_000);
    assert!(refusal(&format!("{long}=1")).to_string().len() < 1000);
    assert!(refusal(&format!("retention.ms={long}")).to_string().len() < 1000);
}

#[test]
fn only_settings_marked_live_change_live() {
    let valid = validate_live_broker(&configs("compression.type=ZSTD"));
    assert_eq!(valid.unwrap(), configs("compression.type=zstd"));
    let live = configs("num.io.threads=2 producer.id.expiration.ms=7");
    let settings = settings("").with_live(&validate_live_broker(&live).unwrap(), &Configs::new());
    assert_eq!(settings.num_io_threads, 2);
    assert_eq!(settings.topic(&Configs::new()).producer_id_expiration, Duration::from_millis(7));
    let refusal = |words| validate_live_broker(&configs(words)).unwrap_err();
    assert_mentions(refusal("advertised.listeners=A://:1"), &["listeners", "cannot change live"]);
    assert_mentions(refusal("log.retention.hours=2"), &["cannot change live"]);
    assert_mentions(refusal("log.retention.mss=2"), &["nearest is log.retention.ms"]);
    assert!(!refusal("ssl.key.password=hunter2").to_string().contains("hunter2"));
}

#[test]
fn lists_have_a_default_to_append_to() {
    for key in ["cleanup.policy", "log.cleanup.policy"] {
        assert!(is_list(key));
        assert_eq!(topic_default(key), Some("delete"));
    }
    assert!(!is_list("retention.ms"));
}
