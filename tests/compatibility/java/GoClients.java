import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;

/** franz-go's own integration tests, unmodified, and the scenarios for Sarama. */
final class GoClients extends Scenario {
  private static final Path FRANZ_GO_TESTS = Path.of("tests/compatibility/go/franz-go-tests.txt");

  /** Thousands of round trips in a row, for which all other tests would wait. It runs apart, unreplicated. */
  private static final String SMALL_REQUESTS = "TestClient_Produce";

  /** They come last, since their load would eat into the few seconds that other tests allow a step. */
  private static final List<String> PIPELINES = List.of("TestGroupETL", "TestTxnEtl");

  GoClients(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void franzGo() throws Exception {
    var names = Files.readAllLines(FRANZ_GO_TESTS).stream().filter(line -> line.matches("Test\\w+"));
    var listed = names.filter(test -> !test.equals(SMALL_REQUESTS));
    var byWeight = listed.collect(Collectors.partitioningBy(PIPELINES::contains));
    passFranzGo(byWeight.get(false), 3);
    passFranzGo(byWeight.get(true), 3);
  }

  public void franzGoSmallRequests() throws Exception {
    passFranzGo(List.of(SMALL_REQUESTS), 1);
  }

  public void sarama() throws Exception {
    String output = test("sarama.test", ".", "BOOTSTRAP=" + bootstrap);
    check(output.contains("--- PASS: "), "no test ran");
  }

  private void passFranzGo(List<String> tests, int replicas) throws Exception {
    String pattern = "^(" + String.join("|", tests) + ")$";
    String[] environment = {"KGO_SEEDS=" + bootstrap, "KGO_TEST_RF=" + replicas, "KGO_TEST_RECORDS=5000"};
    String output = test("kgo.test", pattern, environment);
    for (String test : tests) {
      check(output.contains("--- PASS: " + test + " "), test + " did not run");
    }
    // What TestGroupETL does if a commit is refused for an epoch that Kafka would accept (KIP-1251).
    check(!output.contains("skipping validation"), "TestGroupETL skipped its validation");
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
