//! Rights to transactional ids, and to what their transactions touch.

use klamm_wire::messages::init_producer_id::InitProducerIdRequest;
use klamm_wire::messages::list_transactions::ListTransactionsRequest;

use super::rights::{ask_everyone, ask_everyone_in, ask_everyone_since, topics};
use crate::scenarios::prelude::*;
use crate::scenarios::transactions::markers::marker;
use crate::scenarios::transactions::producer::{
    ABORT, COMMIT, Producer, Protocol, STRANGER, describe,
};

pub fn transactions(probe: &mut Probe) -> Result<()> {
    let all @ [open, closed, ..] = &topics(probe)?;
    let each = all.each_ref().map(|topic| (topic, 0, ()));
    ask_everyone(probe, "without an id", &InitProducerIdRequest::default());
    for name in ["open", "closed"] {
        let idle = Producer::started(probe, &format!("{name}-idle"), Protocol::Original)?;
        let producer = Producer::started(probe, name, Protocol::Original)?;
        let stranger = Producer { id: STRANGER, ..producer.clone() };
        let case = |what: &str| format!("{what} under the {name} id");
        ask_everyone(probe, &case("taking over"), &idle.take_over());
        ask_everyone_in(probe, 0..=3, &case("each topic"), &producer.add(&each));
        ask_everyone_in(probe, 0..=3, &case("an open topic"), &producer.add(&each[..1]));
        producer.begin(probe, open, 0)?;
        producer.begin(probe, closed, 0)?;
        ask_everyone_since(probe, 4, &case("by a broker"), &producer.add(&each[..1]));
        let batches = producer.write(&[(open, 0, 0), (closed, 0, 0)]);
        ask_everyone_in(probe, 3..=11, &case("a batch, and its retry"), &batches);
        for group in ["open", "closed"] {
            let (case, group) = (&case(&format!("the {group} group")), &probe.name(group));
            ask_everyone(probe, case, &producer.add_offsets(group));
            probe.call(&producer.add_offsets(group))?;
            ask_everyone(
                probe,
                case,
                &producer.commit(group, &all.each_ref().map(|it| (it, 0, 5))),
            );
        }
        ask_everyone(probe, &case("by a stranger"), &stranger.end(COMMIT));
    }
    let ids = all.each_ref().map(|it| it.name.as_str());
    ask_everyone(probe, "each", &describe(&ids));
    ask_everyone(probe, "all", &ListTransactionsRequest::default());
    let stranger = Producer::started(probe, "marked", Protocol::Original)?;
    ask_everyone(probe, "an abort", &marker(&stranger, ABORT, &each[..1]));
    ask_everyone(probe, "a commit by a broker", &marker(&stranger, COMMIT, &each[..1]));
    Ok(())
}
