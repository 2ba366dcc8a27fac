//! Scripted cordons, and brokers that leave for good.

use insta::assert_snapshot;

use crate::script::run;

#[test]
fn a_cordoned_broker_keeps_its_replicas_and_gets_no_more() {
    let script = "
        create orders 1,3
        create clicks 1,2
        cordon 3
        create refused 3
        move clicks 1,3
        move orders 3,1
        create-placed wide 3
        create-placed narrow 2
        set cluster cordoned.log.dirs=*
        uncordon 3
        move clicks 1,3";
    assert_snapshot!(run(3, "", script));
}

#[test]
fn only_an_empty_broker_is_unregistered() {
    let script = "
        create orders 1,2,3
        cordon 3
        unregister 3
        move orders 1,2
        # Its volume may be kept, so a running broker first deletes its files.
        unregister 3
        heartbeat 3
        unregister 3
        unregister 3
        # This answer tells the process to stop.
        heartbeat 3
        # It is still cordoned when it comes back.
        start 3
        move orders 1,2,3
        # A dead broker cannot be waited for, and deletes its files if it ever returns.
        kill 2
        move orders 1
        unregister 2
        take-over
        start 2";
    assert_snapshot!(run(3, "", script));
}

#[test]
fn internal_topics_do_not_grow_back_onto_a_cordoned_broker() {
    let script = "
        catch-up
        cordon 3
        move __consumer_offsets 1,2
        take-over
        uncordon 3";
    let settings = "offsets.topic.replication.factor=3 offsets.topic.num.partitions=1";
    assert_snapshot!(run(3, settings, script));
}
