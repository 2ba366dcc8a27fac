import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** franz-go's own integration tests, unmodified, and the scenarios for Sarama. */
final class GoClients extends Scenario {
  private static final Path FRANZ_GO_TESTS = Path.of("tests/compatibility/go/franz-go-tests.txt");

  GoClients(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void franzGo() throws Exception {
    var tests = Files.readAllLines(FRANZ_GO_TESTS).stream().filter(line -> line.matches("Test\\w+")).toList();
    String pattern = "^(" + String.join("|", tests) + ")$";
    String output =
        test("kgo.test", pattern, "KGO_SEEDS=" + bootstrap, "KGO_TEST_RF=3", "KGO_TEST_RECORDS=5000");
    for (String test : tests) {
      check(output.contains("--- PASS: " + test + " "), test + " did not run");
    }
    // What TestGroupETL does if a commit is refused for an epoch that Kafka would accept (KIP-1251).
    check(!output.contains("skipping validation"), "TestGroupETL skipped its validation");
  }

  public void sarama() throws Exception {
    String output = test("sarama.test", ".", "BOOTSTRAP=" + bootstrap);
    check(output.contains("--- PASS: "), "no test ran");
  }

  private String test(String binary, String pattern, String... environment) throws Exception {
    String program = Path.of(System.getProperty("klamm.go-tests"), binary).toString();
    var command = new ProcessBuilder(program, "-test.v", "-test.timeout=10m", "-test.parallel=8");
    command.command().add("-test.run=" + pattern);
    command.environment().putAll(pairs(environment));
    Child tests = own(new Child(command, folder.resolve("tests.log")));
    int status = tests.await();
    equal(List.of(), tests.output().lines().filter(line -> line.matches(" *--- (FAIL|SKIP).*")).toList());
    check(status == 0, tests.tail());
    return tests.output();
  }
}
