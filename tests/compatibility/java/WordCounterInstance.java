import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;

/** One process of {@link WordCounter}, through its restarts. */
final class WordCounterInstance extends Checks implements AutoCloseable {
  private static final Pattern UUID = Pattern.compile("[0-9a-f-]{36}");

  private final String bootstrap;
  private final String application;
  private final Path folder;
  private Path state;
  private Child process;

  WordCounterInstance(String bootstrap, String application, Path folder) throws IOException {
    this.bootstrap = bootstrap;
    this.application = application;
    this.folder = Files.createDirectories(folder);
    startAfresh();
  }

  /** As on another machine: with no state, and so with another transactional id. */
  void startAfresh() throws IOException {
    state = Files.createTempDirectory(folder, "state-");
    start();
  }

  void start() throws IOException {
    String classPath = Suite.WORK.resolve("classes") + ":" + System.getProperty("klamm.streams") + "/*";
    // RocksDB unpacks its library there, and a killed process leaves that behind.
    String temporary = "-Djava.io.tmpdir=" + folder;
    String dated = "-Dorg.slf4j.simpleLogger.showDateTime=true";
    var command =
        Child.javaWith(classPath, temporary, dated, "WordCounter", bootstrap, application, state.toString());
    process = new Child(command, folder.resolve("instance.log"));
  }

  /** That of its one thread. It fails until the process has chosen an id. */
  String transactionalId() throws IOException {
    Path file = state.resolve(application).resolve("kafka-streams-process-metadata");
    var id = UUID.matcher(Files.readString(file));
    check(id.find(), "the instance has no id yet");
    return application + "-" + id.group() + "-1";
  }

  Child process() {
    return process;
  }

  @Override
  public void close() {
    process.close();
  }
}
