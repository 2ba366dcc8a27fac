import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/** franz-go's own integration tests, unmodified, and the scenarios for Sarama. */
final class GoClients extends Scenario {
  private static final Path MODULE = Path.of("tests/compatibility/go");

  GoClients(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void franzGo() throws Exception {
    List<String> tests =
        Files.readAllLines(MODULE.resolve("franz-go-tests.txt")).stream()
            .filter(line -> line.matches("Test\\w+"))
            .toList();
    Path binary = compile("github.com/twmb/franz-go/pkg/kgo");
    String output =
        test(
            binary,
            "^(" + String.join("|", tests) + ")$",
            pairs("KGO_SEEDS=" + bootstrap, "KGO_TEST_RF=3", "KGO_TEST_RECORDS=5000"));
    for (String test : tests) {
      check(output.contains("--- PASS: " + test + " "), test + " did not run");
    }
    // What TestGroupETL does if a commit is refused for an epoch that Kafka would accept (KIP-1251).
    check(!output.contains("skipping validation"), "TestGroupETL skipped its validation");
  }

  public void sarama() throws Exception {
    String output = test(compile("./sarama"), ".", pairs("BOOTSTRAP=" + bootstrap));
    check(output.contains("--- PASS: "), "no test ran");
  }

  /** With the cycles that other scenarios leave, and one at a time, so that shared packages build once. */
  private Path compile(String goPackage) throws Exception {
    Path binary = folder.resolve("tests");
    var command =
        new ProcessBuilder(
            "nice", "go", "test", "-c", "-vet=off", "-ldflags=-s", "-o", binary.toString(), goPackage);
    synchronized (GoClients.class) {
      own(new Child(command.directory(MODULE.toFile()), folder.resolve("build.log"))).succeed();
    }
    return binary;
  }

  private String test(Path binary, String pattern, Map<String, String> environment) throws Exception {
    var command =
        new ProcessBuilder(
            binary.toString(), "-test.v", "-test.timeout=5m", "-test.parallel=8", "-test.run=" + pattern);
    command.environment().putAll(environment);
    String output = own(new Child(command, folder.resolve("tests.log"))).succeed();
    equal(List.of(), output.lines().filter(line -> line.contains("--- SKIP")).toList());
    return output;
  }
}
