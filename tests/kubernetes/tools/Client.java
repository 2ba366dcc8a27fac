import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;

/**
 * Kafka's Java client as the suite drives it: {@code Client BOOTSTRAP COMMAND ARGUMENT...}.
 *
 * <p>It prints what it sees as one JSON value a line, and leaves judging to the suite. A line on
 * standard input releases a command that holds back, and the end of standard input stops a member
 * or a stream. A system property {@code client.NAME} sets the clients' setting NAME, and
 * {@code properties} names a file of settings.
 */
public final class Client {
  private static final String SETTING = "client.";
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final CountDownLatch RELEASED = new CountDownLatch(1);
  private static final CountDownLatch STOPPED = new CountDownLatch(1);

  private Client() {}

  public static void main(String[] args) throws Exception {
    Map<String, Object> config = new HashMap<>(Map.of("bootstrap.servers", args[0]));
    for (String name : System.getProperties().stringPropertyNames()) {
      if (name.startsWith(SETTING)) {
        config.put(name.substring(SETTING.length()), System.getProperty(name));
      }
    }
    if (System.getProperty("properties") != null) {
      Properties file = new Properties();
      try (InputStream in = new FileInputStream(System.getProperty("properties"))) {
        file.load(in);
      }
      file.forEach((name, value) -> config.put((String) name, value));
    }
    Thread input = new Thread(Client::followInput, "input");
    input.setDaemon(true);
    input.start();
    switch (args[1]) {
      case "produce" ->
          Writer.produce(config, args[2], Integer.parseInt(args[3]), Integer.parseInt(args[4]));
      case "stream" -> Writer.stream(config, args[2], Integer.parseInt(args[3]));
      case "consume" -> Member.consume(config, args[2], args[3], args[4]);
      case "backfill" -> print(Groups.backfill(config, args[2].split(",")));
      case "group" -> print(Groups.describe(config, args[2]));
      case "configure-group" -> print(Groups.configure(config, args[2], args[3].split(",")));
      case "brokers" -> print(Inspector.brokers(config));
      case "topic" -> print(Inspector.topic(config, args[2]));
      case "configure-topic" -> Topics.configure(config, args[2], args[3].split(","));
      case "delete-topic" -> Topics.delete(config, args[2]);
      case "offsets" -> print(Inspector.committedOffsets(config, args[2]));
      default -> throw new IllegalArgumentException("unknown command " + args[1]);
    }
  }

  static void print(Object value) {
    try {
      System.out.println(JSON.writeValueAsString(value));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  static boolean released() {
    return RELEASED.getCount() == 0;
  }

  static boolean stopped() {
    return STOPPED.getCount() == 0;
  }

  private static void followInput() {
    try {
      while (System.in.read() != -1) {
        RELEASED.countDown();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      RELEASED.countDown();
      STOPPED.countDown();
    }
  }
}
