import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.LongStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Producers that commit small transactions back to back. A turn is three tab-separated commands, each
 * answered with "done": `connect BOOTSTRAP TOPIC PRODUCERS`, `commit SECONDS` and `verify`.
 */
public final class Transactors {
  private static final int RECORDS_PER_TRANSACTION = 4;
  private static final int PARTITIONS_PER_TRANSACTION = 2;
  private static final int RECORD_BYTES = 100;
  private static final Duration READ_LIMIT = Duration.ofSeconds(60);

  private final String topic;
  private final List<TopicPartition> partitions;
  private final List<Transactor> transactors = new ArrayList<>();
  private final KafkaConsumer<byte[], byte[]> consumer;

  public static void main(String[] unused) throws Exception {
    Thread.setDefaultUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          Runtime.getRuntime().halt(1);
        });
    Transactors turn = null;
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line = input.readLine(); line != null; line = input.readLine()) {
      String[] words = line.split("\t");
      switch (words[0]) {
        case "connect" -> turn = new Transactors(words[1], words[2], Integer.parseInt(words[3]));
        case "commit" -> System.out.println(turn.commit(Duration.ofSeconds(Long.parseLong(words[1]))));
        case "verify" -> turn.verify();
        default -> throw new IllegalArgumentException("unknown command " + words[0]);
      }
      System.out.println("done");
    }
  }

  private Transactors(String bootstrap, String topic, int producers) throws InterruptedException {
    this.topic = topic;
    // With a short wait, closing the consumer does not sit out its last fetch.
    Map<String, Object> settings =
        Map.of("bootstrap.servers", bootstrap, "isolation.level", "read_committed", "fetch.max.wait.ms", 20);
    consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    var found = consumer.partitionsFor(topic).stream();
    partitions = found.map(partition -> new TopicPartition(topic, partition.partition())).toList();
    consumer.assign(partitions);
    consumer.endOffsets(partitions).forEach(consumer::seek);
    for (int index = 0; index < producers; index++) {
      transactors.add(new Transactor(bootstrap, index));
    }
    inParallel(Transactor::connect);
  }

  /** Returns the commits, the seconds that they took, and their median and p99 in milliseconds. */
  private String commit(Duration length) throws InterruptedException {
    long start = System.nanoTime();
    inParallel(transactor -> transactor.commitUntil(start + length.toNanos()));
    double seconds = (System.nanoTime() - start) / 1e9;
    long[] nanos = transactors.stream().flatMapToLong(each -> each.commitNanos.build()).sorted().toArray();
    double medianMs = nanos[nanos.length / 2] / 1e6;
    double p99Ms = nanos[(int) Math.ceil(nanos.length * 0.99) - 1] / 1e6;
    return nanos.length + " " + seconds + " " + medianMs + " " + p99Ms;
  }

  /** Fails unless a read_committed consumer gets each record of the turn, once, and no other. */
  private void verify() throws InterruptedException {
    inParallel(transactor -> transactor.producer.close());
    long missing = transactors.stream().mapToLong(transactor -> transactor.sent).sum();
    long deadline = System.nanoTime() + READ_LIMIT.toNanos();
    while (missing > 0 || !isAtEnd()) {
      if (System.nanoTime() > deadline) {
        throw new IllegalStateException(missing + " committed records did not arrive");
      }
      for (var record : consumer.poll(Duration.ofMillis(20))) {
        var value = ByteBuffer.wrap(record.value());
        transactors.get(value.getInt()).arrive(value.getInt());
        missing--;
      }
    }
    consumer.close();
  }

  private boolean isAtEnd() {
    var ends = consumer.endOffsets(partitions);
    return partitions.stream().allMatch(partition -> consumer.position(partition) >= ends.get(partition));
  }

  private void inParallel(Consumer<Transactor> work) throws InterruptedException {
    var threads = transactors.stream().map(each -> new Thread(() -> work.accept(each))).toList();
    threads.forEach(Thread::start);
    for (Thread thread : threads) {
      thread.join();
    }
  }

  private final class Transactor {
    private final int index;
    private final KafkaProducer<byte[], byte[]> producer;
    private final LongStream.Builder commitNanos = LongStream.builder();
    private final BitSet arrived = new BitSet();
    private int sent;

    Transactor(String bootstrap, int index) {
      this.index = index;
      Map<String, Object> settings =
          Map.of("bootstrap.servers", bootstrap, "transactional.id", "transactor-" + index);
      producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }

    /** Writes to every partition, so that no timed transaction has to open a connection. */
    void connect() {
      producer.initTransactions();
      for (int reached = 0; reached < partitions.size(); reached += PARTITIONS_PER_TRANSACTION) {
        transact();
      }
    }

    /** A commit is timed from its transaction's start, so a wait for the last one's markers counts. */
    void commitUntil(long deadline) {
      do {
        long start = System.nanoTime();
        transact();
        commitNanos.add(System.nanoTime() - start);
      } while (System.nanoTime() < deadline);
    }

    private void transact() {
      int first = index + sent / RECORDS_PER_TRANSACTION * PARTITIONS_PER_TRANSACTION;
      producer.beginTransaction();
      for (int record = 0; record < RECORDS_PER_TRANSACTION; record++) {
        int partition = (first + record % PARTITIONS_PER_TRANSACTION) % partitions.size();
        byte[] value = ByteBuffer.allocate(RECORD_BYTES).putInt(index).putInt(sent++).array();
        producer.send(new ProducerRecord<>(topic, partition, null, value));
      }
      producer.commitTransaction();
    }

    void arrive(int number) {
      if (number >= sent || arrived.get(number)) {
        throw new IllegalStateException("record " + number + " of producer " + index + " is one too many");
      }
      arrived.set(number);
    }
  }
}
