import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.OffsetAndTimestamp;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.errors.InvalidTimestampException;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.record.TimestampType;

/** Producing and fetching, with the old and the new Java client. */
final class Records extends Scenario {
  static final List<String> CODECS = List.of("none", "gzip", "snappy", "lz4", "zstd");
  private static final int BATCH = 100;

  Records(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void everyCodecKeepsEveryField() throws Exception {
    createTopic(1);
    sendAndCompareEachCodec();
  }

  public void aTopicRecompressesEveryCodec() throws Exception {
    createTopic(1, "compression.type=lz4");
    sendAndCompareEachCodec();
  }

  public void everyAcksSettingDelivers() throws Exception {
    createTopic(1);
    int count = 0;
    for (String acks : List.of("0", "1", "all")) {
      try (var producer = producer("acks=" + acks)) {
        numbered(count, count + BATCH).forEach(value -> producer.send(new ProducerRecord<>(name, value)));
        producer.flush();
        count += BATCH;
        // Read before closing, since without an answer the producer cannot know when it may.
        equal(numbered(0, count), values(read(0, count)));
      }
    }
  }

  public void anIdempotentProducerKeepsOrderWithManyBatchesInFlight() throws Exception {
    createTopic(1);
    var records = numbered(0, 1000).stream().map(value -> new ProducerRecord<>(name, "key", value));
    var results = send(records, "enable.idempotence=true", "batch.size=256");
    equal(numbered(0, 1000), results.stream().map(result -> "" + result.offset()).toList());
    equal(numbered(0, 1000), values(read(0, 1000)));
  }

  public void theBrokerStampsRecordsIfTheTopicSaysSo() throws Exception {
    createTopic(1, "message.timestamp.type=LogAppendTime");
    long before = System.currentTimeMillis();
    long stamp = send(Stream.of(new ProducerRecord<>(name, 0, 1L, "key", "value"))).get(0).timestamp();
    check(before <= stamp && stamp <= System.currentTimeMillis(), "stamped " + stamp);
    var record = read(0, 1).get(0);
    equal(TimestampType.LOG_APPEND_TIME, record.timestampType());
    equal(stamp, record.timestamp());
  }

  public void badRecordsAreRefused() throws Exception {
    createTopic(
        1, "cleanup.policy=compact", "max.message.bytes=500", "message.timestamp.before.max.ms=3600000");
    try (var producer = producer()) {
      refused(RecordTooLargeException.class, producer.send(new ProducerRecord<>(name, "k", "x".repeat(500))));
      refused(InvalidRecordException.class, producer.send(new ProducerRecord<>(name, "no key")));
      refused(InvalidTimestampException.class, producer.send(new ProducerRecord<>(name, 0, 1L, "k", "old")));
      equal(0L, producer.send(new ProducerRecord<>(name, "k", "good")).get().offset());
    }
  }

  public void aConsumerSeeksByTimeAndRecoversFromABadOffset() throws Exception {
    createTopic(1, "retention.ms=-1");
    var times = LongStream.range(0, 10).boxed();
    send(times.map(time -> new ProducerRecord<>(name, 0, 10 * time, "key", "" + time)), "linger.ms=50");
    try (var consumer = consumer()) {
      consumer.assign(List.of(partition(0)));
      var found = consumer.offsetsForTimes(Map.of(partition(0), 65L)).get(partition(0));
      equal(new OffsetAndTimestamp(7, 70, Optional.of(0)), found);
      consumer.seek(partition(0), found.offset());
      equal(numbered(7, 10), values(poll(consumer, 3)));
      consumer.seek(partition(0), 99);
      equal(numbered(0, 10), values(poll(consumer, 10)));
    }
  }

  public void aConsumerFetchesFromTheFollowerInItsRack() throws Exception {
    createTopicOn(List.of(0, 1, 2));
    int bytes = 200_000;
    produce(0, List.of("x".repeat(bytes)));
    try (var consumer = consumer("client.rack=rack-2")) {
      consumer.assign(List.of(partition(0)));
      poll(consumer, 1);
      produce(0, List.of("later"));
      equal(List.of("later"), values(poll(consumer, 1)));
      var busy =
          consumer.metrics().values().stream()
              .filter(metric -> metric.metricName().group().equals("consumer-node-metrics"))
              .filter(metric -> metric.metricName().name().equals("incoming-byte-total"))
              .filter(metric -> (double) metric.metricValue() > bytes);
      equal(List.of("node-2"), busy.map(metric -> metric.metricName().tags().get("node-id")).toList());
    }
  }

  private void sendAndCompareEachCodec() throws Exception {
    long now = System.currentTimeMillis();
    var sent = new ArrayList<ProducerRecord<String, String>>();
    for (String codec : CODECS) {
      for (int i = 0; i < BATCH; i++) {
        String key = i % 3 == 0 ? null : "key-" + i;
        var record = new ProducerRecord<>(name, 0, now - i, key, i % 7 == 0 ? null : codec.repeat(i));
        record.headers().add("twice", new byte[] {(byte) i}).add("twice", null);
        sent.add(record);
      }
      send(sent.stream().skip(sent.size() - BATCH), "compression.type=" + codec, "linger.ms=50");
    }
    var received = read(0, sent.size());
    equal(sent.size(), received.size());
    for (int offset = 0; offset < sent.size(); offset++) {
      var got = received.get(offset);
      equal((long) offset, got.offset());
      equal(
          sent.get(offset),
          new ProducerRecord<>(name, 0, got.timestamp(), got.key(), got.value(), got.headers()));
    }
  }
}
