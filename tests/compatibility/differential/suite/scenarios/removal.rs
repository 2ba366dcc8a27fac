//! Taking a broker out of service: cordoning it, and unregistering it.

use klamm_wire::messages::describe_cluster::DescribeClusterRequest;
use klamm_wire::messages::describe_log_dirs::DescribeLogDirsRequest;
use klamm_wire::messages::unregister_broker::UnregisterBrokerRequest;

use super::cluster::reassign;
use super::prelude::*;

const CORDON: &str = "cordoned.log.dirs";

pub fn all() -> Vec<Scenario> {
    vec![
        Scenario::of::<UnregisterBrokerRequest>("removal: an unknown broker", unknown),
        Scenario::of::<DescribeLogDirsRequest>("removal: a cordon", cordon)
            .newest()
            .at(Stage::Last),
    ]
}

fn unregister(id: i32) -> UnregisterBrokerRequest {
    UnregisterBrokerRequest { broker_id: BrokerId(id) }
}

fn unknown(probe: &mut Probe) -> Result<()> {
    probe.check("a broker that never was", &unregister(7));
    probe.check("a negative id", &unregister(-1));
    Ok(())
}

fn cordon(probe: &mut Probe) -> Result<()> {
    let topic = &probe.topic("topic", 1)?;
    let [wide, placed] = ["wide", "placed"].map(|name| probe.name(name));
    let validating = |topic| with(create_topics([topic]), |it| it.validate_only = true);
    let (wide, placed) =
        (validating(new_topic(&wide, 1, 2)), validating(placed_topic(&placed, &[&[1]])));
    let directories = DescribeLogDirsRequest { topics: Some(Vec::new()) };

    probe.talk_to(1);
    probe.check("cordoning", &change_configs(BROKER, "1", &[(CORDON, SET, Some("*"))]));
    // Kafka's controller hears of it in the broker's next heartbeat.
    probe.until("the cordon to count", &wide, |response| !response.topics[0].error_code.is_ok())?;
    probe.settle()?;
    probe.check("the setting", &describe_configs(BROKER, "1", Some(&[CORDON])));
    probe.check("a cordoned directory", &directories);
    probe.check("a topic that needs the broker", &wide);
    probe.check("a topic placed on the broker", &placed);
    probe.check("a move onto the broker", &reassign(&[(topic, 0, Some(&[1]))]));

    probe.check("lifting it", &change_configs(BROKER, "1", &[(CORDON, DELETE, None)]));
    probe.until("the cordon to end", &wide, |response| response.topics[0].error_code.is_ok())?;
    probe.settle()?;
    probe.check("an open directory", &directories);
    Ok(())
}

/// Ends the outage's scenario, in which broker 1 has stopped.
pub fn unregistering(probe: &mut Probe) -> Result<()> {
    let everything = probe.call(&with(metadata(&[]), |it| it.topics = None))?.topics;
    let on_it = |replicas: &[BrokerId]| replicas.contains(&BrokerId(1));
    let held =
        everything.iter().filter(|it| it.partitions.iter().any(|it| on_it(&it.replica_nodes)));
    let held: Vec<&str> = held.filter_map(|topic| topic.name.as_deref()).collect();
    probe.call(&delete_topics(&held))?;
    probe.settle()?;
    probe.check("a stopped broker without replicas", &unregister(1));
    probe.settle()?;
    let request = DescribeClusterRequest { include_fenced_brokers: true, ..default() };
    probe.check("the cluster without it", &request);
    probe.check("the same broker again", &unregister(1));
    Ok(())
}
