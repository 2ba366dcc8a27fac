import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Kafka's command-line tools, each run through its `main` inside this JVM, which saves seconds a call.
 * The standard streams, the exit status and the shutdown hooks belong to the calling thread.
 */
enum Tool {
  ACLS("AclCommand"),
  API_VERSIONS("BrokerApiVersionsCommand"),
  CLUSTER("ClusterTool"),
  CONFIGS("ConfigCommand"),
  CONSOLE_CONSUMER("consumer.ConsoleConsumer"),
  CONSOLE_PRODUCER("ConsoleProducer"),
  CONSUMER_GROUPS("consumer.group.ConsumerGroupCommand"),
  DELETE_RECORDS("DeleteRecordsCommand"),
  DUMP_LOG("DumpLogSegments"),
  FEATURES("FeatureCommand"),
  GET_OFFSETS("GetOffsetShell"),
  GROUPS("GroupsCommand"),
  LEADER_ELECTION("LeaderElectionCommand"),
  LOG_DIRS("LogDirsCommand"),
  REASSIGN_PARTITIONS("reassign.ReassignPartitionsCommand"),
  STORAGE("kafka.tools.StorageTool"),
  TOPICS("TopicCommand"),
  TRANSACTIONS("TransactionsCommand");

  /** What a process would have to itself. The threads that a tool starts inherit it. */
  private static final class Context {
    final InputStream in;
    final OutputStream out;
    final OutputStream err;
    final List<Runnable> shutdownHooks = new CopyOnWriteArrayList<>();
    Integer status;

    Context(String input, OutputStream out, OutputStream err) {
      this.in = new ByteArrayInputStream(input.getBytes(UTF_8));
      this.out = out;
      this.err = err;
    }
  }

  private static final class Exited extends Error {
    private static final long serialVersionUID = 1;
  }

  private static final InheritableThreadLocal<Context> CONTEXT = new InheritableThreadLocal<>();

  private final String mainClass;

  Tool(String name) {
    mainClass = name.startsWith("kafka.") ? name : "org.apache.kafka.tools." + name;
  }

  static void install() throws IOException {
    logTo(Suite.WORK.resolve("suite.log"));
    System.setOut(routed(context -> context.out));
    System.setErr(routed(context -> context.err));
    System.setIn(
        new InputStream() {
          @Override
          public int read() throws IOException {
            return CONTEXT.get().in.read();
          }
        });
    Exit.setShutdownHookAdder((name, hook) -> CONTEXT.get().shutdownHooks.add(hook));
    Exit.setExitProcedure(
        (status, message) -> {
          // A tool may catch what follows and exit again.
          CONTEXT.get().status = Objects.requireNonNullElse(CONTEXT.get().status, status);
          throw new Exited();
        });
  }

  /** Sends there whatever this thread and its children print outside a tool. */
  static void logTo(Path file) throws IOException {
    var log = new FileOutputStream(file.toFile());
    CONTEXT.set(new Context("", log, log));
  }

  Output run(String input, List<String> arguments) {
    var out = new ByteArrayOutputStream();
    var err = new ByteArrayOutputStream();
    Context caller = CONTEXT.get();
    Context context = new Context(input, out, err);
    CONTEXT.set(context);
    try {
      Object argv = arguments.toArray(String[]::new);
      Class.forName(mainClass).getMethod("main", String[].class).invoke(null, argv);
    } catch (ReflectiveOperationException error) {
      if (context.status == null) {
        error.printStackTrace();
        context.status = 1;
      }
    } finally {
      context.shutdownHooks.forEach(Runnable::run);
      CONTEXT.set(caller);
    }
    String command = mainClass + " " + String.join(" ", arguments);
    int status = Objects.requireNonNullElse(context.status, 0);
    var output = new Output(command, status, out.toString(UTF_8), err.toString(UTF_8));
    System.out.println(output);
    return output;
  }

  private static PrintStream routed(Function<Context, OutputStream> stream) {
    return new PrintStream(
        new OutputStream() {
          @Override
          public void write(int value) throws IOException {
            stream.apply(CONTEXT.get()).write(value);
          }

          @Override
          public void write(byte[] bytes, int start, int length) throws IOException {
            stream.apply(CONTEXT.get()).write(bytes, start, length);
          }
        });
  }
}
