import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashSet;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.kafka.connect.cli.ConnectDistributed;
import org.apache.kafka.connect.runtime.Connect;

/** Kafka Connect in distributed mode. The workers run in this JVM, each on its own port. */
final class ConnectWorkers extends Scenario {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final int[] PORTS = {8083, 8084};

  private final Connect<?>[] workers = new Connect<?>[PORTS.length];
  private final Path input = folder.resolve("input.txt");
  private final Path output = folder.resolve("output.txt");
  private int lines;

  ConnectWorkers(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void aFileIsCopiedOnceWhileWorkersComeAndGo() throws Exception {
    own(() -> Stream.of(workers).filter(Objects::nonNull).forEach(Connect::stop));
    Files.createFile(input);
    start(0);
    configure("source", "FileStreamSource", "topic=" + name, "file=" + input);
    configure("sink", "FileStreamSink", "topics=" + name, "file=" + output);
    copyMoreLines();
    for (String topic : List.of("configs", "offsets", "statuses")) {
      equal("compact", topicConfig(name + "-" + topic).get("cleanup.policy").value());
    }

    // The restarted worker has only the brokers to tell it what ran, and how far.
    stop(0);
    start(0);
    copyMoreLines();

    start(1);
    eventually(() -> equal(Set.of(address(0), address(1)), taskWorkers(1)));
    copyMoreLines();
    stop(0);
    eventually(() -> equal(Set.of(address(1)), taskWorkers(1)));
    copyMoreLines();
  }

  /** Ends once both connectors have stored their offsets, so that nothing may be copied twice. */
  private void copyMoreLines() throws Exception {
    Files.write(input, numbered(lines, lines + 100), StandardOpenOption.APPEND);
    lines += 100;
    eventually(() -> equal(numbered(0, lines), Files.readAllLines(output)));
    int worker = workers[0] == null ? 1 : 0;
    eventually(() -> equal(Files.size(input), offset(worker, "source", "position")));
    eventually(() -> equal((long) lines, offset(worker, "sink", "kafka_offset")));
  }

  private long offset(int worker, String connector, String field) throws IOException {
    return call(worker, "GET", connector + "/offsets", null).findPath(field).asLong();
  }

  private Set<String> taskWorkers(int asked) throws IOException {
    var found = new HashSet<String>();
    for (String connector : List.of("source", "sink")) {
      JsonNode task = call(asked, "GET", connector + "/status", null).path("tasks").path(0);
      equal("RUNNING", task.path("state").asText());
      found.add(task.path("worker_id").asText());
    }
    return found;
  }

  private void configure(String connector, String type, String... settings) throws Exception {
    var config = pairs(settings);
    config.put("connector.class", type);
    eventually(() -> call(0, "PUT", connector + "/config", config));
  }

  private static JsonNode call(int worker, String method, String path, Object body) throws IOException {
    var url = URI.create("http://" + address(worker) + "/connectors/" + path).toURL();
    var request = (HttpURLConnection) url.openConnection();
    request.setRequestMethod(method);
    request.setRequestProperty("Accept", "application/json");
    if (body != null) {
      request.setRequestProperty("Content-Type", "application/json");
      request.setDoOutput(true);
      JSON.writeValue(request.getOutputStream(), body);
    }
    return JSON.readTree(request.getInputStream());
  }

  private static String address(int worker) {
    return "127.0.0.1:" + PORTS[worker];
  }

  private void start(int worker) {
    var settings =
        pairs(
            "bootstrap.servers=" + bootstrap,
            "listeners=http://" + address(worker),
            "group.id=" + name,
            "config.storage.topic=" + name + "-configs",
            "offset.storage.topic=" + name + "-offsets",
            "status.storage.topic=" + name + "-statuses",
            "key.converter=org.apache.kafka.connect.json.JsonConverter",
            "value.converter=org.apache.kafka.connect.json.JsonConverter",
            "plugin.discovery=service_load",
            "offset.flush.interval.ms=500",
            "heartbeat.interval.ms=500",
            "session.timeout.ms=120000",
            "scheduled.rebalance.max.delay.ms=0");
    workers[worker] = new ConnectDistributed().startConnect(settings);
  }

  private void stop(int worker) {
    workers[worker].stop();
    workers[worker] = null;
  }
}
