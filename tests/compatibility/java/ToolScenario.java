import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** A scenario that runs Kafka's tools. In commands, files and output, `NAME` stands for its name. */
abstract class ToolScenario extends Scenario {
  ToolScenario(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  Output run(Tool tool, String arguments) {
    return run(tool, arguments, "");
  }

  Output run(Tool tool, String arguments, String input) {
    String line = "--bootstrap-server " + bootstrap + " " + arguments.replace("NAME", name);
    return tool.run(input, List.of(line.split(" "))).naming(name);
  }

  /** Repeats a command until it prints exactly these lines. */
  void await(Tool tool, String arguments, String expected) throws Exception {
    eventually(() -> run(tool, arguments).prints(expected));
  }

  /** Repeats until the topic's description has a line with this text. */
  void awaitPartition(String text) throws Exception {
    eventually(() -> run(Tool.TOPICS, "--describe --topic NAME").shows("*" + text + "*"));
  }

  Path file(String content) throws IOException {
    return Files.writeString(Files.createTempFile(folder, "input", ""), content.replace("NAME", name));
  }

  /** A file for the reassignment tool that puts partition 0 on these brokers. */
  String plan(Integer... replicas) throws IOException {
    String json =
        """
        {"version": 1, "partitions": [{"topic": "NAME", "partition": 0, "replicas": %s}]}""";
    return " --reassignment-json-file " + file(json.formatted(List.of(replicas)));
  }
}
