import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;

/** kafka-dump-log.sh, on the brokers' own files */
final class DumpLogTool extends ToolScenario {
  DumpLogTool(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void readsEveryCodecFromAFollower() throws Exception {
    Brokers brokers = ownBrokers();
    createTopicOn(List.of(0, 1));
    var expected = new StringBuilder("Dumping *\nLog starting offset: 0\n");
    int offset = 0;
    for (String codec : Records.CODECS) {
      send(Stream.of(new ProducerRecord<>(name, "key", codec)), "compression.type=" + codec);
      expected.append(
          """
          baseOffset: %1$d lastOffset: %1$d count: 1 * partitionLeaderEpoch: 0 * \
          magic: 2 compresscodec: %2$s * isvalid: true
          | offset: %1$d CreateTime: * sequence: 0 headerKeys: [] key: key payload: %2$s
          """
              .formatted(offset++, codec));
    }
    dump(brokers.data(1), name + "-0", "--print-data-log").prints(expected.toString());
  }

  public void readsACompactedLog() throws Exception {
    Brokers brokers = ownBrokers();
    createTopicOn(List.of(0, 1), "cleanup.policy=compact", "segment.ms=1000", "min.cleanable.dirty.ratio=0");
    long now = System.currentTimeMillis();
    var updates = Stream.of("a=1", "b=1", "c=1", "a=2", "b").map(update -> update.split("="));
    send(
        updates.map(pair -> new ProducerRecord<>(name, 0, now, pair[0], pair.length > 1 ? pair[1] : null)),
        "compression.type=lz4");
    // The cleaner spares the segment being written, so a record from later on starts another.
    send(Stream.of(new ProducerRecord<>(name, 0, now + 60_000, "d", "1")));

    String survivors =
        """
        | offset: 2 * key: c payload: 1
        | offset: 3 * key: a payload: 2
        | offset: 4 * valueSize: -1 * key: b
        | offset: 5 * key: d payload: 1
        """;
    for (int id : List.of(0, 1)) {
      eventually(
          () ->
              dump(brokers.data(id), name + "-0", "--print-data-log")
                  .shows(survivors)
                  .lacks("| offset: 0 ")
                  .lacks("| offset: 1 ")
                  .lacks("isvalid: false")
                  .lacks("invalid bytes"));
    }
    equal(Arrays.asList("1", "2", null, "1"), values(read(0, 4)));
  }

  public void decodesGroupsOfBothProtocols() throws Exception {
    Brokers brokers = ownBrokers();
    createTopic(1);
    produce(0, numbered(0, 7));
    for (String protocol : List.of("classic", "consumer")) {
      try (var member = consumer("group.id=" + protocol, "client.id=reader", "group.protocol=" + protocol)) {
        member.subscribe(List.of(name));
        poll(member, 7);
        member.commitSync();
      }
    }
    dump(brokers.data(0), "__consumer_offsets-*", "--offsets-decoder")
        .shows(
            """
            *{"group":"classic","topic":"NAME","partition":0}*"offset":7,*
            *{"group":"classic"}*"protocol":"range"*"clientId":"reader"*
            *{"group":"consumer","topic":"NAME","partition":0}*"offset":7,*
            *{"groupId":"consumer","memberId":*"clientId":"reader"*"subscribedTopicNames":["NAME"]*
            *{"groupId":"consumer","memberId":*"assignedPartitions":[{*"partitions":[0]*
            """)
        .lacks("Error")
        .lacks("Unknown record type");
  }

  private Output dump(Path data, String partitions, String option) throws IOException {
    var files = new TreeSet<String>();
    try (var folders = Files.newDirectoryStream(data, partitions)) {
      for (Path partition : folders) {
        try (var segments = Files.newDirectoryStream(partition, "*.log")) {
          segments.forEach(segment -> files.add(segment.toString()));
        }
      }
    }
    return Tool.DUMP_LOG.run("", List.of("--files", String.join(",", files), option)).naming(name);
  }
}
