import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.apache.kafka.common.TopicPartition;

/** The verifiable producer and consumer, on which Kafka's own system tests are built */
final class VerifiableTools extends ToolScenario {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final int RECORDS_PER_STEP = 20;

  VerifiableTools(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void everyAcknowledgedRecordArrivesThroughRestarts() throws Exception {
    Brokers brokers = ownBrokers();
    createTopic(3, "min.insync.replicas=2");
    var consumers = new ArrayList<Child>();
    for (String protocol : List.of("classic", "consumer")) {
      String arguments = "--verbose --group-id " + protocol + " --group-protocol " + protocol;
      consumers.add(start("VerifiableConsumer", protocol, arguments));
    }
    Child producer = start("VerifiableProducer", "producer", "--throughput 20 --repeating-keys 30");
    for (Child consumer : consumers) {
      within(START_PATIENCE, () -> check(!events(consumer, "record_data").isEmpty(), "no records"));
    }
    // All three, so that every leader, both coordinators and the controller move.
    for (int id : List.of(2, 1, 0)) {
      brokers.stop(id);
      awaitProgress(producer);
      brokers.start(id);
      await(Tool.TOPICS, "--describe --under-replicated-partitions", "");
    }
    awaitProgress(producer);
    producer.stop();

    // It never retries, so a send that meets a moving leader fails. The others must all arrive.
    Set<String> acknowledged = records(producer, "producer_send_success");
    equal(acknowledged.size(), events(producer, "tool_data").get(0).get("acked").asInt());
    for (Child consumer : consumers) {
      eventually(
          () -> {
            var missing = new TreeSet<>(acknowledged);
            missing.removeAll(records(consumer, "record_data"));
            equal(Set.of(), missing);
          });
    }
    var ends = new HashMap<TopicPartition, Long>();
    try (var reader = consumer()) {
      ends.putAll(reader.endOffsets(List.of(partition(0), partition(1), partition(2))));
    }
    for (String group : List.of("classic", "consumer")) {
      eventually(() -> equal(ends, committed(group)));
    }
    for (Child consumer : consumers) {
      equal(List.of(), events(consumer, "partitions_revoked"));
      equal(records(consumer, "record_data").size(), events(consumer, "record_data").size());
    }
  }

  private void awaitProgress(Child producer) throws Exception {
    int goal = events(producer, "producer_send_success").size() + RECORDS_PER_STEP;
    eventually(() -> check(events(producer, "producer_send_success").size() >= goal, "no progress"));
  }

  /** In a JVM of its own, since it runs until a signal. */
  private Child start(String tool, String label, String arguments) throws IOException {
    String line = "org.apache.kafka.tools.%s --bootstrap-server %s --topic %s %s";
    var command = Child.java(line.formatted(tool, bootstrap, name, arguments).split(" "));
    return own(new Child(command, folder.resolve(label + ".log")));
  }

  private static Set<String> records(Child tool, String event) throws IOException {
    return events(tool, event).stream()
        .map(record -> record.get("partition") + "@" + record.get("offset") + "=" + record.get("value"))
        .collect(Collectors.toSet());
  }

  private static List<JsonNode> events(Child tool, String event) throws IOException {
    var events = new ArrayList<JsonNode>();
    for (String line : tool.output().lines().toList()) {
      if (line.startsWith("{") && line.endsWith("}") && line.contains("\"name\":\"" + event + "\"")) {
        events.add(JSON.readTree(line));
      }
    }
    return events;
  }
}
