import java.nio.file.Path;

/** kafka-topics.sh */
final class TopicsTool extends ToolScenario {
  TopicsTool(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void createsGrowsAndDeletes() throws Exception {
    topics("--create --topic NAME --replica-assignment 0:1,1:2 --config retention.ms=3600000")
        .prints("Created topic NAME.");
    awaitTopic(name);
    topics("--list").shows("NAME");
    topics("--alter --topic NAME --partitions 3 --replica-assignment 0:1,1:2,2:0").prints("");
    await(
        Tool.TOPICS,
        "--describe --topic NAME",
        """
        Topic: NAME TopicId: * PartitionCount: 3 ReplicationFactor: 2 Configs: *retention.ms=3600000*
        Topic: NAME Partition: 0 Leader: 0 Replicas: 0,1 Isr: 0,1 Elr: LastKnownElr:
        Topic: NAME Partition: 1 Leader: 1 Replicas: 1,2 Isr: 1,2 Elr: LastKnownElr:
        Topic: NAME Partition: 2 Leader: 2 Replicas: 2,0 Isr: *,* Elr: LastKnownElr:
        """);
    topics("--delete --topic NAME").prints("");
    eventually(() -> topics("--list").lacks("NAME"));
    eventually(() -> topics("--describe --topic NAME").failsWith("Topic 'NAME' does not exist"));
  }

  public void describesByIdAndInPages() throws Exception {
    createTopic(5);
    var whole = topics("--describe --topic NAME").shows("Topic: NAME * PartitionCount: 5 *");
    String id = whole.lines().get(0).split(" ")[3];
    topics("--describe --topic-id=" + id).shows(whole.lines().get(0));
    topics("--describe --topic NAME --partition-size-limit-per-response 2").prints(whole.out());
  }

  public void saysWhyItRefuses() throws Exception {
    createTopic(2);
    topics("--create --topic NAME").failsWith("Topic 'NAME' already exists");
    topics("--create --topic NAME --if-not-exists").prints("");
    topics("--create --topic NAME-2 --replication-factor 4").failsWith("InvalidReplicationFactorException");
    topics("--create --topic NAME-2 --replica-assignment 7").failsWith("InvalidReplicaAssignmentException");
    topics("--create --topic NAME/2").failsWith("InvalidTopicException");
    topics("--alter --topic NAME --partitions 1").failsWith("InvalidPartitionsException");
  }

  private Output topics(String arguments) {
    return run(Tool.TOPICS, arguments);
  }
}
