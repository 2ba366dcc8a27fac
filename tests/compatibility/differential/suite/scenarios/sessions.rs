//! Incremental fetch sessions (KIP-227).

use klamm_wire::messages::fetch::{FetchRequest, ForgottenTopic};

use super::prelude::*;
use crate::drive::batches::plain;

const FIRST_WITH_SESSIONS: i16 = 7;
const FIRST_WITH_TOPIC_IDS: i16 = 13;

pub fn all() -> Vec<Scenario> {
    let of = |name, play| Scenario::of::<FetchRequest>(name, play).since(FIRST_WITH_SESSIONS);
    vec![
        of("sessions: changes", changes),
        of("sessions: ids and epochs", ids_and_epochs),
        of("sessions: topics that come and go", topics_that_come_and_go),
    ]
}

type Rows<'a> = &'a [(&'a Topic, i32, i64)];

struct Session {
    id: i32,
    epoch: i32,
}

impl Session {
    fn open(probe: &mut Probe, name: &str, rows: Rows) -> Self {
        let id = probe.check(&format!("opening {name}"), &request(0, 0, rows)).session_id;
        probe.alias(&id, name);
        Self { id, epoch: 0 }
    }

    fn next(&mut self, rows: Rows) -> FetchRequest {
        self.epoch += 1;
        request(self.id, self.epoch, rows)
    }

    fn forget(&mut self, topic: &Topic, partitions: &[i32]) -> FetchRequest {
        let Topic { name, id } = topic.clone();
        let forgotten = ForgottenTopic { topic: name, topic_id: id, partitions: partitions.into() };
        FetchRequest { forgotten_topics_data: vec![forgotten], ..self.next(&[]) }
    }
}

fn request(session_id: i32, session_epoch: i32, rows: Rows) -> FetchRequest {
    FetchRequest { session_id, session_epoch, ..fetch(rows) }
}

fn changes(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 3)?;
    probe.append(topic, 0, &plain(2))?;
    let mut session = Session::open(probe, "a session", &[(topic, 0, 0), (topic, 1, 0)]);
    probe.check("the same offsets", &session.next(&[]));
    probe.check("nothing new", &session.next(&[(topic, 0, 2)]));
    probe.append(topic, 1, &plain(1))?;
    probe.check("a new record", &session.next(&[]));
    probe.check("a new partition", &session.next(&[(topic, 1, 1), (topic, 2, 0)]));
    probe.check("an offset out of range", &session.next(&[(topic, 2, 9)]));
    probe.check("the error again", &session.next(&[]));
    probe.check("the error mended", &session.next(&[(topic, 2, 0)]));
    probe.check("quiet again", &session.next(&[]));
    probe.call(&delete_records(&[(topic, 0, 1)]))?;
    probe.check("a new log start", &session.next(&[]));

    for partition in 0..3 {
        probe.append(topic, partition, &plain(1))?;
    }
    probe.check("room for one batch", &FetchRequest { max_bytes: 1, ..session.next(&[]) });
    probe.check("forgetting a partition", &session.forget(topic, &[1]));
    probe.check("forgetting what it never had", &session.forget(topic, &[1, 7]));
    let topics = fetch(&[(topic, 2, 0)]).topics;
    probe.check(
        "naming and forgetting one",
        &FetchRequest { topics, ..session.forget(topic, &[2]) },
    );

    let waiting =
        FetchRequest { max_wait_ms: 600_000, min_bytes: 1, ..session.next(&[(topic, 0, 3)]) };
    let pending = probe.start(&waiting)?;
    probe.append(topic, 0, &plain(1))?;
    probe.finish("a wait that a record ends", pending);
    probe.check("forgetting the last partition", &session.forget(topic, &[0]));
    probe.check("after the last partition", &session.next(&[(topic, 0, 4)]));
    Ok(())
}

fn ids_and_epochs(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 1)?;
    let rows: Rows = &[(topic, 0, 0)];
    for (id, epoch) in [(12345, 1), (12345, -1), (12345, 0), (0, 1), (0, -2), (-5, 1)] {
        probe.check(&format!("session {id} in epoch {epoch}"), &request(id, epoch, rows));
    }
    Session::open(probe, "a session of nothing", &[]);

    let mut first = Session::open(probe, "the first", rows);
    probe.check("a future epoch", &request(first.id, 2, &[]));
    probe.check("a negative epoch", &request(first.id, -2, &[]));
    probe.check("the right epoch after all", &first.next(&[]));
    probe.check("an epoch twice", &request(first.id, 1, &[]));
    let other = if probe.version() < FIRST_WITH_TOPIC_IDS { FIRST_WITH_TOPIC_IDS } else { 12 };
    probe.check_at(other, &format!("a change from version {}", probe.version()), &first.next(&[]));
    probe.check("closing", &request(first.id, -1, rows));
    probe.check("after closing", &first.next(&[]));

    let mut second = Session::open(probe, "the second", rows);
    probe.check("starting afresh", &request(second.id, 0, rows));
    probe.check("the session that was replaced", &second.next(&[]));
    Ok(())
}

fn topics_that_come_and_go(probe: &mut Probe) -> Result<()> {
    let (topic, unknown) = (&probe.topic("topic", 1)?, &probe.unknown_topic());
    let mut session = Session::open(probe, "a session", &[(topic, 0, 0), (unknown, 0, 0)]);
    probe.check("an unknown topic stays", &session.next(&[]));
    probe.check("forgetting the unknown topic", &session.forget(unknown, &[0]));
    probe.check("an unknown partition", &session.next(&[(topic, 5, 0)]));
    probe.check("forgetting the unknown partition", &session.forget(topic, &[5]));

    probe.call(&delete_topics(&[&topic.name]))?;
    probe.settle()?;
    probe.check("a deleted topic", &session.next(&[]));
    let again = &probe.topic("topic", 1)?;
    probe.append(again, 0, &plain(1))?;
    probe.check("a new topic of that name", &session.next(&[]));
    let topics = fetch(&[(again, 0, 0)]).topics;
    let request = match probe.version() {
        FIRST_WITH_TOPIC_IDS.. => FetchRequest { topics, ..session.forget(topic, &[0]) },
        _ => session.next(&[(again, 0, 0)]),
    };
    probe.check("moving to the new topic", &request);
    Ok(())
}
