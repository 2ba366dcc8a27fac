import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.NewTopic;

/** kafka-reassign-partitions.sh. Its throttles are set on brokers, so each scenario has its own. */
final class ReassignTool extends ToolScenario {
  ReassignTool(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void generatesAPlanThatEmptiesABroker() throws Exception {
    ownBrokers();
    create(new NewTopic(name, Map.of(0, List.of(0, 1), 1, List.of(2, 0))));
    produce(1, numbered(0, 100));
    Path topics = file("{\"version\": 1, \"topics\": [{\"topic\": \"NAME\"}]}");
    List<String> lines =
        reassign("--generate --broker-list 1,2 --topics-to-move-json-file " + topics)
            .shows("Proposed partition reassignment configuration")
            .lines();
    String proposal = " --reassignment-json-file " + file(lines.get(lines.size() - 1));

    reassign("--execute" + proposal).shows("Successfully started partition reassignments for NAME-0,NAME-1");
    String done =
        """
        Reassignment of partition NAME-0 is completed.
        Reassignment of partition NAME-1 is completed.
        """;
    eventually(() -> reassign("--verify" + proposal).shows(done));
    eventually(() -> run(Tool.LOG_DIRS, "--describe --broker-list 0").lacks("\"partition\":\"NAME-"));
    equal(numbered(0, 100), values(read(1, 100)));
  }

  public void throttlesListsCancelsAndFinishesAMove() throws Exception {
    ownBrokers();
    createTopicOn(List.of(0));
    // Several fetches' worth, since a throttle lets the first one through.
    List<String> records = numbered(0, 50).stream().map(number -> number + "x".repeat(100_000)).toList();
    produce(0, records);

    startThrottledMove(1);
    reassign("--verify" + plan(1)).shows("Reassignment of partition NAME-0 is still in progress.");
    reassign("--cancel" + plan(1)).shows("Successfully cancelled partition reassignment for: NAME-0");
    await(Tool.REASSIGN_PARTITIONS, "--list", "No partition reassignments found.");
    awaitPartition("Leader: 0 Replicas: 0 Isr: 0 Elr:");

    startThrottledMove(2);
    reassign("--execute --additional --throttle 1000000000" + plan(2))
        .shows("The inter-broker throttle limit was set to 1000000000 B/s");
    String done =
        """
        Reassignment of partition NAME-0 is completed.
        Clearing broker-level throttles on brokers 0,1,2
        Clearing topic-level throttles on topic NAME
        """;
    String plan = plan(2);
    eventually(() -> reassign("--verify" + plan).shows(done));
    awaitPartition("Leader: 2 Replicas: 2 Isr: 2 Elr:");
    await(Tool.CONFIGS, "--topic NAME --describe", "Dynamic configs for topic NAME are:");
    await(Tool.CONFIGS, "--broker 0 --describe", "Dynamic configs for broker 0 are:");
    check(records.equals(values(read(0, records.size()))), "the moved records differ");
  }

  private void startThrottledMove(int to) throws Exception {
    reassign("--execute --throttle 1000" + plan(to))
        .shows(
            """
            The inter-broker throttle limit was set to 1000 B/s
            Successfully started partition reassignment for NAME-0
            """);
    String move = "NAME-0: replicas: %1$d,0. adding: %1$d. removing: 0.".formatted(to);
    await(Tool.REASSIGN_PARTITIONS, "--list", "Current partition reassignments:\n" + move);
    awaitPartition("Isr: 0 Adding Replicas: " + to + " Removing Replicas: 0");
  }

  private Output reassign(String arguments) {
    return run(Tool.REASSIGN_PARTITIONS, arguments);
  }
}
