import java.nio.file.Path;
import java.util.List;

/** kafka-leader-election.sh, and what kafka-topics.sh shows while brokers are down */
final class ElectionTool extends ToolScenario {
  ElectionTool(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void returnsLeadershipToThePreferredReplica() throws Exception {
    Brokers brokers = ownBrokers();
    createTopicOn(List.of(1, 2));
    elect("preferred").prints("Valid replica already elected for partitions NAME-0");

    brokers.stop(1);
    awaitUnhealthy("--under-replicated-partitions", "Leader: 2 Replicas: 1,2 Isr: 2");
    elect("preferred").failsWith("PreferredLeaderNotAvailableException");

    brokers.start(1);
    awaitPartition("Leader: 2 Replicas: 1,2 Isr: *,* Elr:");
    elect("preferred").prints("Successfully completed leader election (PREFERRED) for partitions NAME-0");
    awaitPartition("Leader: 1");
  }

  public void electsAStaleReplicaOnlyWhenTold() throws Exception {
    Brokers brokers = ownBrokers();
    createTopicOn(List.of(1, 2));
    produce(0, List.of("kept"));
    brokers.stop(2);
    produce(0, List.of("lost"));
    brokers.stop(1);
    elect("unclean").failsWith("EligibleLeadersNotAvailableException");

    brokers.start(2);
    awaitUnhealthy("--unavailable-partitions", "Leader: none Replicas: 1,2");
    elect("unclean").prints("Successfully completed leader election (UNCLEAN) for partitions NAME-0");
    produce(0, List.of("new"));
    equal(List.of("kept", "new"), values(read(0, 2)));
  }

  private void awaitUnhealthy(String filter, String state) throws Exception {
    await(Tool.TOPICS, "--describe --topic NAME " + filter, "Topic: NAME Partition: 0 " + state + " *");
  }

  private Output elect(String type) {
    return run(Tool.LEADER_ELECTION, "--topic NAME --partition 0 --election-type " + type);
  }
}
