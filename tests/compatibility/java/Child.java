import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A process whose output goes to a file. */
final class Child extends Checks implements AutoCloseable {
  private static final int TAIL_LINES = 40;

  private final Process process;
  private final Path log;

  Child(ProcessBuilder command, Path log) throws IOException {
    this.log = log;
    var output = ProcessBuilder.Redirect.appendTo(log.toFile());
    process = command.redirectErrorStream(true).redirectOutput(output).start();
  }

  /** A JVM with Kafka's jars, tuned to start quickly. */
  static ProcessBuilder java(String... arguments) {
    return javaWith(System.getProperty("java.class.path"), arguments);
  }

  static ProcessBuilder javaWith(String classPath, String... arguments) {
    var command =
        new ProcessBuilder("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xms128m", "-Xmx768m");
    command.command().add("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    command.command().addAll(List.of("-cp", classPath));
    command.command().addAll(List.of(arguments));
    return command;
  }

  void ensureRunning() {
    if (!process.isAlive()) {
      throw new Fatal("a process ended with " + process.exitValue() + "; " + tail(), null);
    }
  }

  /** Waits for the process to end by itself, and returns its status. */
  int await() throws InterruptedException {
    return process.waitFor();
  }

  /** Runs a program that soon ends by itself. All that it printed is in `out`. */
  static Output run(List<String> command, Path folder) throws IOException, InterruptedException {
    Path log = Files.createTempFile(folder, Path.of(command.get(0)).getFileName() + "-", ".log");
    try (var child = new Child(new ProcessBuilder(command), log)) {
      boolean ended = child.process.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS);
      check(ended, command + " did not end; " + child.tail());
      return new Output(String.join(" ", command), child.await(), child.output(), "");
    }
  }

  /** Sends SIGTERM, and waits for the process to end. */
  void stop() throws InterruptedException {
    ensureRunning();
    process.destroy();
    check(process.waitFor(PATIENCE.toSeconds(), TimeUnit.SECONDS), "a process did not stop; " + tail());
  }

  /** Sends SIGKILL to a process that must still be running. */
  void kill() {
    ensureRunning();
    close();
  }

  String output() {
    try {
      return new String(Files.readAllBytes(log), UTF_8);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  String tail() {
    List<String> lines = output().lines().toList();
    var last = lines.subList(Math.max(0, lines.size() - TAIL_LINES), lines.size());
    return log + " ends:\n" + String.join("\n", last);
  }

  @Override
  public void close() {
    process.destroyForcibly().onExit().join();
  }
}
