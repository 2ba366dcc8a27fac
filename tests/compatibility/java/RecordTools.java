import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.tools.consumer.ConsoleConsumer;

/** The console producer and consumer, kafka-get-offsets.sh and kafka-delete-records.sh */
final class RecordTools extends ToolScenario {
  RecordTools(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void consoleToolsCarryKeysHeadersAndNulls() throws Exception {
    createTopic(1);
    String parsing =
        " --reader-property parse.key=true --reader-property parse.headers=true"
            + " --reader-property null.marker=none";
    String input = "a:1,a:2\tfirst\tone\nb:3\tsecond\tnone\n";
    run(Tool.CONSOLE_PRODUCER, "--topic NAME --compression-codec zstd" + parsing, input).prints("");

    String format =
        " --formatter-property print.offset=true --formatter-property print.headers=true"
            + " --formatter-property print.key=true";
    for (String protocol : List.of("classic", "consumer")) {
      String from = "--topic NAME --from-beginning --command-property group.protocol=" + protocol;
      consume(from + format, 2).prints("Offset:0 a:1,a:2 first one\nOffset:1 b:3 second null");
    }
    consume("--topic NAME --partition 0 --offset 1" + format, 1).prints("Offset:1 b:3 second null");
  }

  public void consoleToolsCreateATopicAndResumeAGroup() throws Exception {
    run(Tool.CONSOLE_PRODUCER, "--topic NAME", "one\ntwo\nthree\n").prints("");
    awaitTopic(name);
    consume("--include NAME.* --group NAME --from-beginning", 2).prints("one\ntwo");
    consume("--include NAME.* --group NAME", 1).prints("three");
  }

  public void getOffsetsFindsEachKind() throws Exception {
    createTopic(2, "retention.ms=-1");
    send(Stream.of(1000L, 3000L, 2000L).map(time -> new ProducerRecord<>(name, 0, time, "key", "value")));
    offsets("latest").prints("NAME:0:3\nNAME:1:0");
    offsets("earliest").prints("NAME:0:0\nNAME:1:0");
    offsets("earliest-local").prints("NAME:0:0\nNAME:1:0");
    offsets("max-timestamp").prints("NAME:0:1");
    offsets("1500").prints("NAME:0:1");
    offsets("3001").prints("");
    offsets("latest-tiered").prints("");
  }

  public void deleteRecordsMovesTheStart() throws Exception {
    createTopic(2);
    produce(0, numbered(0, 10));
    produce(1, numbered(0, 10));
    deleteRecords(0, 7).shows("partition: NAME-0 low_watermark: 7");
    deleteRecords(1, -1).shows("partition: NAME-1 low_watermark: 10");
    deleteRecords(0, 11).shows("partition: NAME-0 error: *OffsetOutOfRangeException*");
    offsets("earliest").prints("NAME:0:7\nNAME:1:10");
    consume("--topic NAME --from-beginning", 3).prints("7\n8\n9");
  }

  private Output consume(String arguments, int count) throws ReflectiveOperationException {
    String limits = " --max-messages " + count + " --timeout-ms " + PATIENCE.toMillis();
    // The tool counts its records in a static field.
    synchronized (ConsoleConsumer.class) {
      var counter = ConsoleConsumer.class.getDeclaredField("messageCount");
      counter.setAccessible(true);
      counter.setInt(null, 0);
      return run(Tool.CONSOLE_CONSUMER, arguments + limits);
    }
  }

  private Output offsets(String time) {
    Output output = run(Tool.GET_OFFSETS, "--topic NAME --time " + time);
    check(!output.err().contains("Skip getting offsets"), output.toString());
    return output;
  }

  private Output deleteRecords(int partition, long before) throws IOException {
    String json =
        """
        {"version": 1, "partitions": [{"topic": "NAME", "partition": %d, "offset": %d}]}""";
    return run(Tool.DELETE_RECORDS, "--offset-json-file " + file(json.formatted(partition, before)));
  }
}
