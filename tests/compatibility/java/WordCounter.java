import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * A Kafka Streams application that counts the words of the topic NAME by window, in RocksDB, and writes
 * every new count to NAME-counts, keyed `WORD@START`. Arguments: BOOTSTRAP NAME STATE_FOLDER.
 */
final class WordCounter {
  static final long WINDOW_MS = 2000;

  /** No word is dropped as late, however far one partition runs ahead of another. */
  private static final Duration GRACE = Duration.ofDays(1);

  private WordCounter() {}

  public static void main(String[] args) {
    String name = args[1];
    var topology = new StreamsBuilder();
    topology
        .<String, String>stream(name)
        .groupBy((id, word) -> word)
        .windowedBy(TimeWindows.ofSizeAndGrace(Duration.ofMillis(WINDOW_MS), GRACE))
        .count(Materialized.as("store"))
        .toStream()
        .map((word, count) -> KeyValue.pair(word.key() + "@" + word.window().start(), count.toString()))
        .to(name + "-counts");

    var settings =
        Map.ofEntries(
            Map.entry("bootstrap.servers", args[0]),
            Map.entry("application.id", name),
            Map.entry("state.dir", args[2]),
            Map.entry("processing.guarantee", "exactly_once_v2"),
            Map.entry("default.key.serde", Serdes.StringSerde.class),
            Map.entry("default.value.serde", Serdes.StringSerde.class),
            // Without a cache each word gives one update, so that a single repeat or loss shows.
            Map.entry("statestore.cache.max.bytes", 0),
            // Records reach the brokers long before their commit, so that a kill leaves some to abort.
            Map.entry("commit.interval.ms", 300),
            Map.entry("linger.ms", 5),
            // A killed instance's tasks move soon, and move back whatever there is to restore.
            Map.entry("session.timeout.ms", 6000),
            Map.entry("heartbeat.interval.ms", 500),
            Map.entry("acceptable.recovery.lag", Long.MAX_VALUE));
    var streams = new KafkaStreams(topology.build(), new StreamsConfig(settings));
    streams.setUncaughtExceptionHandler(
        error -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
          return null;
        });
    Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
    streams.start();
  }
}
