//! A cluster's certificates over simulated time.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use klamm_security::{Authority, Certificate, KeyPair};
use serde_json::{Value, json};

use super::plan::{self, Needs, Plan, Situation};
use super::{files, issuer};
use crate::fixtures::cluster;
use crate::secrets::Files;

const DAY: Duration = Duration::from_hours(24);

struct World {
    spec: Value,
    needs: Needs,
    own_ca: Option<Files>,
    given: BTreeMap<String, Files>,
    files: Files,
    now: SystemTime,
}

impl World {
    fn new(certificates: Value) -> Self {
        Self {
            spec: json!({"certificates": certificates, "listeners": [{"name": "tls", "port": 9093}]}),
            needs: Needs { hosts: ["a.example.com".to_owned()].into(), ..Needs::default() },
            own_ca: None,
            given: BTreeMap::new(),
            files: Files::default(),
            now: SystemTime::UNIX_EPOCH + 20_000 * DAY,
        }
    }

    fn pass(&mut self) -> Plan {
        let cluster = &cluster(self.spec.clone());
        let own_ca = plan::own_ca(cluster, self.own_ca.as_ref(), self.now).unwrap();
        let (own_ca, Self { needs, given, files: old, now, .. }) = (&own_ca, &*self);
        let plan = plan::plan(&Situation { cluster, needs, own_ca, given, old, now: *now });
        (self.own_ca, self.files) = (Some(own_ca.clone()), plan.files.clone());
        plan
    }

    fn give_ca(&mut self, name: &str) {
        let mut files = Files::default();
        files.put_key_pair(
            &Authority::new("theirs", issuer::validity(self.now, 999 * DAY)).unwrap().keys,
        );
        self.given.insert(name.to_owned(), files);
    }

    /// Each day, whatever was shown in the last two weeks is accepted by whatever was trusted then.
    fn live(&mut self, days: u32, mut event: impl FnMut(u32, &mut Self)) {
        let mut recent = Vec::new();
        for day in 0..days {
            event(day, self);
            assert_eq!(self.pass().problem, None);
            let pairs = [[files::BROKER, files::BROKER_CA], [files::SERVER, files::CLIENTS_CA]];
            recent.push(pairs.map(|[keystore, trust]| (self.shown(keystore), self.trusted(trust))));
            // Nothing changes on most days, and signatures take long to check.
            let mut recent = Vec::from(&recent[recent.len().saturating_sub(14)..]);
            recent.dedup();
            for (one, other) in recent.iter().flat_map(|one| recent.iter().map(move |it| (one, it)))
            {
                for ((shown, _), (_, trusted)) in one.iter().zip(other) {
                    let vouches =
                        |ca: &Certificate| ca.not_after > self.now && shown.is_signed_by(ca);
                    assert!(shown.not_after > self.now && trusted.iter().any(vouches), "day {day}");
                }
            }
            self.now += DAY;
        }
    }

    fn shown(&self, file: &str) -> Certificate {
        KeyPair::from_keystore(self.files.get(file).unwrap()).unwrap().certificate().unwrap()
    }

    fn trusted(&self, file: &str) -> Vec<Certificate> {
        Certificate::all_in(self.files.get(file).unwrap()).unwrap()
    }
}

#[test]
fn certificates_and_the_ca_are_renewed_halfway_and_not_touched_before() {
    let mut world = World::new(json!({"caDuration": "200d"}));
    let (mut last, mut changes) = (Files::default(), Vec::new());
    world.live(140, |day, world| {
        changes
            .extend((std::mem::replace(&mut last, world.files.clone()) != last).then(|| day - 1));
    });
    assert_eq!(changes, [0, 45, 90, 100, 135]);
    assert_eq!(world.shown(files::BROKER).subject, files::BROKER_SUBJECT);
}

#[test]
fn a_ca_with_a_new_key_is_trusted_before_it_signs_and_the_old_one_is_dropped_in_the_end() {
    for replaced_on in [1, 44] {
        let mut world = World::new(json!({"caSecret": "theirs"}));
        world.live(replaced_on + 91, |day, world| {
            if day == 0 || day == replaced_on {
                world.own_ca = None;
                world.give_ca("theirs");
            }
        });
        assert_eq!([files::BROKER_CA, files::CLIENTS_CA].map(|it| world.trusted(it).len()), [1, 1]);
        assert_eq!(world.trusted(files::CLIENTS_CA)[0].subject, "CN=theirs");
    }
}

#[test]
fn a_new_host_gets_a_certificate_that_keeps_those_in_use() {
    let mut world = World::new(json!({}));
    world.pass();
    world.needs.hosts_in_use =
        std::mem::replace(&mut world.needs.hosts, ["10.0.0.1".to_owned()].into());
    world.pass();
    assert_eq!(world.shown(files::SERVER).hosts, ["10.0.0.1", "a.example.com"]);
}

#[test]
fn a_bad_secret_is_named_and_leaves_the_brokers_what_they_have() {
    let mut world = World::new(json!({}));
    world.spec["listeners"][0]["certificateSecret"] = json!("own");
    let plan = world.pass();
    assert!(!plan.is_complete && plan.problem.unwrap().message.contains("no Secret own"));

    world.give_ca("own");
    assert_eq!(world.pass().problem, None);
    let (good, other_key) = (world.files.clone(), world.own_ca.clone().unwrap().key_pair().key);
    world.given.get_mut("own").unwrap().put("tls.key", other_key.reveal());
    let plan = world.pass();
    assert!(plan.is_complete && plan.files == good);
    assert!(plan.problem.unwrap().message.ends_with("does not belong to the certificate"));
}

#[test]
fn the_files_of_a_former_listener_stay_until_no_broker_has_it() {
    let mut world = World::new(json!({}));
    world.pass();
    world.spec = json!({});
    for has_former_listeners in [true, false] {
        world.needs.has_former_listeners = has_former_listeners;
        assert_eq!(world.pass().files.get(files::SERVER).is_some(), has_former_listeners);
    }
}
