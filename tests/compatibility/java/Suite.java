import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** Runs the scenarios, several at a time. Each public method of a class named here is one. */
public final class Suite {
  static final Path WORK = Path.of(System.getProperty("klamm.work"));
  static final Path CONNECTORS = Path.of(System.getProperty("klamm.connectors"));
  private static final Path OLD_CLIENT = Path.of(System.getProperty("klamm.old-client"));

  /** The real standard output. `System.out` soon leads to each scenario's log. */
  static final PrintStream REPORT = System.out;

  /** Most of a scenario's time is spent waiting, unless it has to start three JVMs first. */
  private static final Map<Brokers.Make, Integer> AT_ONCE =
      Map.of(Brokers.Make.KLAMM, 8, Brokers.Make.KAFKA, 2);

  private static final Duration SCENARIO_LIMIT = Duration.ofMinutes(15);

  private record Entry(String name, Class<?> type, Method method) {}

  private final List<Entry> entries = new ArrayList<>();
  private final AtomicInteger passed = new AtomicInteger();
  private final AtomicInteger failed = new AtomicInteger();

  /** The slowest come first. */
  private Suite() throws Exception {
    add("streams", StreamsUnderKills.class);
    add("go", GoClients.class);
    add("mirror-maker", Migration.class);
    add("connect", linkedTo(CONNECTORS).loadClass("ConnectWorkers"));
    add("security/reauthentication", Reauthentication.class);
    add("security/java", JavaSecured.class, SecuredClient.class);
    add("security/librdkafka", KcatSecured.class, SecuredClient.class);
    add("security/franz-go", FranzGoSecured.class, SecuredClient.class);
    add("security/transactions", TransactionAcls.class);
    add("security/tools/acls", AclsTool.class);
    add("security/tools/configs", UserConfigsTool.class);
    add("tools/verifiable", VerifiableTools.class);
    add("tools/reassign-partitions", ReassignTool.class);
    add("tools/leader-election", ElectionTool.class);
    add("tools/dump-log", DumpLogTool.class);
    add("tools/consumer-groups", GroupsTool.class);
    add("tools/configs", ConfigsTool.class);
    add("tools/transactions", TransactionsTool.class);
    add("tools/topics", TopicsTool.class);
    add("tools/records", RecordTools.class);
    add("tools/cluster", ClusterTools.class);
    add("java-new/consumer-protocol", ConsumerProtocol.class);
    add("java-new/admin-calls", NewAdminCalls.class);
    ClassLoader oldClient = linkedTo(OLD_CLIENT);
    for (var type : List.of(ClassicGroups.class, Transactions.class, Records.class, AdminCalls.class)) {
      add("java-new/" + dashed(type.getName()), type);
      add("java-old/" + dashed(type.getName()), oldClient.loadClass(type.getName()));
    }
  }

  public static void main(String[] args) throws Exception {
    System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
    System.setProperty("org.slf4j.simpleLogger.showDateTime", "true");
    var filters = new ArrayList<>(List.of(args));
    Brokers.underTest = filters.remove("--kafka") ? Brokers.Make.KAFKA : Brokers.Make.KLAMM;
    var suite = new Suite();
    if (Brokers.underTest == Brokers.Make.KAFKA) {
      suite.entries.removeIf(entry -> entry.name.endsWith("-of-klamm"));
      // Before 2.6.1, as in Debian's kcat, librdkafka repeats its SCRAM nonce, which Kafka 4 refuses.
      suite.entries.removeIf(entry -> entry.name.startsWith("security/librdkafka/scram"));
    }
    if (!filters.isEmpty()) {
      suite.entries.removeIf(entry -> filters.stream().noneMatch(entry.name::contains));
    }
    // Halts, since a failed scenario may leave threads and shutdown hooks that never end.
    Runtime.getRuntime().halt(suite.run() ? 0 : 1);
  }

  private boolean run() throws Exception {
    REPORT.printf("running %d scenarios%n", entries.size());
    Tool.install();
    try (var shared = Brokers.three(WORK.resolve("shared"))) {
      var pool = Executors.newFixedThreadPool(AT_ONCE.get(Brokers.underTest));
      entries.forEach(entry -> pool.execute(() -> judge(entry, shared.bootstrap())));
      pool.shutdown();
      pool.awaitTermination(1, TimeUnit.DAYS);
      SecuredCluster.closeShared();
    } catch (Exception | AssertionError error) {
      fail("the shared brokers", error);
    }
    REPORT.printf("compatibility: %s passed, %s failed%n", passed, failed);
    return failed.get() == 0 && passed.get() > 0;
  }

  private void judge(Entry entry, String bootstrap) {
    String name = entry.name.replace('/', '-');
    Path folder = WORK.resolve(name);
    var task = new FutureTask<>(() -> play(entry, name, bootstrap, folder));
    var thread = new Thread(task, name);
    // Kafka's clients load their plugins through it.
    thread.setContextClassLoader(entry.type.getClassLoader());
    long start = System.nanoTime();
    thread.start();
    try {
      task.get(SCENARIO_LIMIT.toSeconds(), TimeUnit.SECONDS);
      passed.incrementAndGet();
      REPORT.printf("ok %5.1f s  %s%n", (System.nanoTime() - start) / 1e9, entry.name);
    } catch (ExecutionException | InterruptedException | TimeoutException error) {
      task.cancel(true);
      fail(entry.name + ", whose logs are in " + folder, error);
    }
  }

  private static Void play(Entry entry, String name, String bootstrap, Path folder) throws Exception {
    Tool.logTo(Files.createDirectories(folder).resolve("scenario.log"));
    var constructor = entry.type.getDeclaredConstructors()[0];
    constructor.setAccessible(true);
    entry.method.setAccessible(true);
    try (var scenario = (AutoCloseable) constructor.newInstance(name, bootstrap, folder)) {
      entry.method.invoke(scenario);
    }
    return null;
  }

  private synchronized void fail(String what, Throwable error) {
    failed.incrementAndGet();
    while (error instanceof ExecutionException && error.getCause() instanceof InvocationTargetException
        || error instanceof InvocationTargetException) {
      error = error.getCause();
    }
    REPORT.println("FAILED      " + what);
    error.printStackTrace(REPORT);
  }

  private void add(String area, Class<?> type) {
    add(area, type, type);
  }

  /** For a class that inherits its scenarios. */
  private void add(String area, Class<?> type, Class<?> declaring) {
    Stream.of(declaring.getDeclaredMethods())
        .filter(method -> Modifier.isPublic(method.getModifiers()))
        .sorted(Comparator.comparing(Method::getName))
        .forEach(method -> entries.add(new Entry(area + "/" + dashed(method.getName()), type, method)));
  }

  private static String dashed(String camelCase) {
    return camelCase.replaceAll("(?<=.)([A-Z])", "-$1").toLowerCase(Locale.ROOT);
  }

  /** Loads this suite's classes again, with another folder of jars in place of Kafka's. */
  private static ClassLoader linkedTo(Path folder) throws IOException {
    var urls = new ArrayList<>(List.of(WORK.resolve("classes").toUri().toURL()));
    try (var jars = Files.newDirectoryStream(folder)) {
      for (Path jar : jars) {
        urls.add(jar.toUri().toURL());
      }
    }
    return new URLClassLoader(urls.toArray(URL[]::new), ClassLoader.getPlatformClassLoader());
  }
}
