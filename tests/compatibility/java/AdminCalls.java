import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.admin.CreateTopicsOptions;
import org.apache.kafka.clients.admin.LogDirDescription;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.PartitionInfo;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.GroupIdNotFoundException;
import org.apache.kafka.common.errors.TopicExistsException;
import org.apache.kafka.common.errors.UnknownTopicOrPartitionException;

/** The admin calls that both the old and the new Java client have. */
final class AdminCalls extends Scenario {
  AdminCalls(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void topicsAreCreatedGrownAndDeleted() throws Exception {
    var topic = new NewTopic(name, 2, (short) 3).configs(pairs("retention.ms=3600000"));
    admin().createTopics(List.of(topic), new CreateTopicsOptions().validateOnly(true)).all().get();
    var created = admin().createTopics(List.of(topic));
    equal(3, created.replicationFactor(name).get());
    equal("3600000", created.config(name).get().get("retention.ms").value());
    refused(TopicExistsException.class, admin().createTopics(List.of(topic)).all());

    admin().createPartitions(Map.of(name, NewPartitions.increaseTo(4))).all().get();
    eventually(() -> equal(4, partitions().size()));
    eventually(() -> check(admin().listTopics().names().get().contains(name), "not listed"));

    admin().deleteTopics(List.of(name)).all().get();
    refused(UnknownTopicOrPartitionException.class, admin().deleteTopics(List.of(name)).all());
    eventually(() -> check(!admin().listTopics().names().get().contains(name), "still listed"));
  }

  public void configsAreSetAppendedToAndDeleted() throws Exception {
    createTopic(1, "segment.ms=60000");
    var changes =
        List.of(
            new AlterConfigOp(new ConfigEntry("retention.ms", "1000"), AlterConfigOp.OpType.SET),
            new AlterConfigOp(new ConfigEntry("cleanup.policy", "compact"), AlterConfigOp.OpType.APPEND),
            new AlterConfigOp(new ConfigEntry("segment.ms", null), AlterConfigOp.OpType.DELETE));
    var topic = new ConfigResource(ConfigResource.Type.TOPIC, name);
    admin().incrementalAlterConfigs(Map.of(topic, changes)).all().get();
    eventually(
        () -> {
          Config config = topicConfig(name);
          equal("1000", config.get("retention.ms").value());
          equal(ConfigEntry.ConfigSource.DYNAMIC_TOPIC_CONFIG, config.get("retention.ms").source());
          equal("delete,compact", config.get("cleanup.policy").value());
          equal(ConfigEntry.ConfigSource.DEFAULT_CONFIG, config.get("segment.ms").source());
        });
  }

  @SuppressWarnings({"deprecation", "removal"}) // The old client lacks listGroups.
  public void groupOffsetsAreSetListedAndDeleted() throws Exception {
    createTopic(2);
    var offsets =
        Map.of(
            partition(0), new OffsetAndMetadata(5, Optional.of(0), "a note"),
            partition(1), new OffsetAndMetadata(6));
    admin().alterConsumerGroupOffsets(name, offsets).all().get();
    equal(offsets, admin().listConsumerGroupOffsets(name).partitionsToOffsetAndMetadata().get());
    var groups = admin().listConsumerGroups().all().get();
    check(groups.stream().anyMatch(group -> group.groupId().equals(name)), "not listed");

    admin().deleteConsumerGroupOffsets(name, Set.of(partition(0))).all().get();
    equal(Map.of(partition(1), 6L), committed(name));
    admin().deleteConsumerGroups(List.of(name)).all().get();
    equal(Map.of(), committed(name));
    refused(GroupIdNotFoundException.class, admin().deleteConsumerGroups(List.of(name)).all());
  }

  public void recordsAreDeleted() throws Exception {
    createTopic(1);
    produce(0, numbered(0, 10));
    var result = admin().deleteRecords(Map.of(partition(0), RecordsToDelete.beforeOffset(4)));
    equal(4L, result.lowWatermarks().get(partition(0)).get().lowWatermark());
    var earliest = admin().listOffsets(Map.of(partition(0), OffsetSpec.earliest()));
    equal(4L, earliest.partitionResult(partition(0)).get().offset());
    equal(numbered(4, 10), values(read(0, 6)));
  }

  public void aPartitionMovesUnderItsClients() throws Exception {
    createTopicOn(List.of(0, 1));
    try (var producer = producer("enable.idempotence=true");
        var consumer = consumer()) {
      consumer.assign(List.of(partition(0)));
      producer.send(new ProducerRecord<>(name, "before")).get();
      equal(List.of("before"), values(poll(consumer, 1)));

      var target = Optional.of(new NewPartitionReassignment(List.of(2, 0)));
      admin().alterPartitionReassignments(Map.of(partition(0), target)).all().get();
      eventually(
          () -> equal(List.of(2, 0), Stream.of(partitions().get(0).replicas()).map(Node::id).toList()));
      var moves = admin().listPartitionReassignments(Set.of(partition(0)));
      equal(Map.of(), moves.reassignments().get());
      var election = admin().electLeaders(ElectionType.PREFERRED, Set.of(partition(0)));
      equal(Map.of(partition(0), Optional.empty()), election.partitions().get());
      eventually(() -> equal(2, partitions().get(0).leader().id()));

      producer.send(new ProducerRecord<>(name, "after")).get();
      equal(List.of("after"), values(poll(consumer, 1)));
    }
    eventually(() -> equal(Set.of(0, 2), holders()));
  }

  public void theClusterIsDescribed() throws Exception {
    var cluster = admin().describeCluster();
    var racks = cluster.nodes().get().stream().collect(Collectors.toMap(Node::id, Node::rack));
    equal(Map.of(0, "rack-0", 1, "rack-1", 2, "rack-2"), racks);
    check(racks.containsKey(cluster.controller().get().id()), "the controller is no broker");
  }

  /** The brokers that have partition 0 on disk. */
  private Set<Integer> holders() throws Exception {
    var brokers = new HashMap<>(admin().describeLogDirs(List.of(0, 1, 2)).allDescriptions().get());
    Predicate<LogDirDescription> holds = dir -> dir.replicaInfos().containsKey(partition(0));
    brokers.values().removeIf(dirs -> dirs.values().stream().noneMatch(holds));
    return brokers.keySet();
  }

  /** Through a consumer, since the two clients' describeTopics have no result method in common. */
  private List<PartitionInfo> partitions() throws Exception {
    awaitTopic(name);
    try (var consumer = consumer()) {
      return consumer.partitionsFor(name);
    }
  }
}
