import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** kafka-cluster.sh, kafka-broker-api-versions.sh, kafka-features.sh and kafka-log-dirs.sh */
final class ClusterTools extends ToolScenario {
  ClusterTools(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void namesTheClusterAndItsBrokers() throws Exception {
    String id = admin().describeCluster().clusterId().get();
    Tool.CLUSTER.run("", List.of("cluster-id", "-b", bootstrap)).prints("Cluster ID: " + id);
    Tool.CLUSTER
        .run("", List.of("list-endpoints", "-b", bootstrap))
        .prints(
            """
            ID HOST PORT RACK STATE ENDPOINT_TYPE
            0 127.0.*.10 9092 rack-0 unfenced broker
            1 127.0.*.11 9092 rack-1 unfenced broker
            2 127.0.*.12 9092 rack-2 unfenced broker
            """);
  }

  public void listsApiVersions() {
    String ofEachBroker =
        """
        *:9092 (id: * rack: rack-*) -> (
        Produce(0): 0 to * [usable: *],
        ConsumerGroupHeartbeat(68): 0 to * [usable: *],
        """;
    run(Tool.API_VERSIONS, "").shows(ofEachBroker.repeat(3));
  }

  public void describesFeatures() {
    run(Tool.FEATURES, "describe")
        .shows("Feature: group.version * SupportedMaxVersion: 1 FinalizedVersionLevel: 1 *");
    run(Tool.FEATURES, "upgrade --feature group.version=9 --dry-run")
        .failsWith("Can not upgrade group.version");
  }

  public void sizesEachReplica() throws Exception {
    createTopicOn(List.of(0, 2));
    produce(0, List.of("x".repeat(1000)));
    List<String> lines = run(Tool.LOG_DIRS, "--describe --topic-list NAME").succeeds().lines();
    var sizes = new TreeMap<Integer, List<String>>();
    for (JsonNode broker : new ObjectMapper().readTree(lines.get(lines.size() - 1)).get("brokers")) {
      equal(1, broker.get("logDirs").size());
      JsonNode directory = broker.get("logDirs").get(0);
      int id = broker.get("broker").asInt();
      check(directory.get("logDir").asText().endsWith("/data-" + id), directory.toString());
      check(directory.get("error").isNull(), directory.toString());
      sizes.put(id, directory.findValuesAsText("size"));
    }
    // A batch's header is 61 bytes, and the record's framing 9.
    equal(Map.of(0, List.of("1070"), 1, List.of(), 2, List.of("1070")), sizes);
  }
}
