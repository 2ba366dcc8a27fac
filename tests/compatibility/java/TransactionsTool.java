import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.message.ProduceRequestData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.record.internal.MemoryRecords;
import org.apache.kafka.common.record.internal.SimpleRecord;
import org.apache.kafka.common.requests.AbstractResponse;
import org.apache.kafka.common.requests.ProduceRequest;
import org.apache.kafka.common.requests.RequestHeader;

/** kafka-transactions.sh */
final class TransactionsTool extends ToolScenario {
  private static final String LIST = "TransactionalId Coordinator ProducerId TransactionState\n";
  private static final String HANGING =
      "Topic Partition ProducerId ProducerEpoch CoordinatorEpoch StartOffset LastTimestamp Duration(min)\n";
  private static final String FIND_HANGING = "find-hanging --max-transaction-timeout 0 ";
  private static final long STRAY_PRODUCER = 4711;

  /** The last in which a leader does not add the partition to the transaction itself. */
  private static final short OLD_PRODUCE = 11;

  TransactionsTool(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void followsATransactionAndTerminatesAnother() throws Exception {
    createTopic(2);
    var producer = own(producer("transactional.id=" + name, "transaction.timeout.ms=600000"));
    producer.initTransactions();
    awaitDescription("0 Empty 600000 None None");
    open(producer, "kept");
    awaitDescription("0 Ongoing 600000 * * NAME-1");
    awaitProducer("* 0 -1 0 * 0");
    await(Tool.TRANSACTIONS, "list --transactional-id-pattern NAME", LIST + "NAME * * Ongoing");
    await(Tool.TRANSACTIONS, "list --transactional-id-pattern NAME --duration-filter 600000", LIST);
    await(Tool.TRANSACTIONS, FIND_HANGING + "--topic NAME", HANGING);

    // That a commit raises the epoch shows that the producer speaks KIP-890's second version.
    producer.commitTransaction();
    awaitDescription("1 CompleteCommit 600000 *");
    awaitProducer("* 1 * -1 * None");

    open(producer, "terminated");
    run(Tool.TRANSACTIONS, "forceTerminateTransaction --transactionalId NAME").succeeds();
    produce(1, List.of("after"));
    equal(List.of("kept", "after"), readCommitted(1, 2));
    eventually(() -> run(Tool.TRANSACTIONS, "list").shows("NAME * * Empty"));
    run(Tool.TRANSACTIONS, "describe --transactional-id NAME-not").failsWith("could not be found");
  }

  public void findsAndAbortsAHangingTransaction() throws Exception {
    Brokers brokers = ownBrokers("transaction.partition.verification.enable=false");
    createTopicOn(List.of(1, 2, 0));
    produce(0, List.of("before"));
    writeUnknownToAnyCoordinator(brokers.host(1) + ":9092");
    produce(0, List.of("after"));
    String found = HANGING + "NAME 0 " + STRAY_PRODUCER + " 0 -1 1 * *";
    await(Tool.TRANSACTIONS, FIND_HANGING + "--topic NAME", found);
    await(Tool.TRANSACTIONS, FIND_HANGING + "--broker-id 2", found);

    String abort = "abort --topic NAME --partition 0 --start-offset ";
    run(Tool.TRANSACTIONS, abort + 0).failsWith("Could not find any open transactions");
    run(Tool.TRANSACTIONS, abort + 1).succeeds();
    await(Tool.TRANSACTIONS, FIND_HANGING + "--broker-id 2", HANGING);
    equal(List.of("before", "after"), readCommitted(0, 2));
  }

  private void open(KafkaProducer<String, String> producer, String value) throws Exception {
    producer.beginTransaction();
    producer.send(new ProducerRecord<>(name, 1, null, value)).get();
  }

  /** The columns from the epoch on. */
  private void awaitDescription(String columns) throws Exception {
    eventually(() -> run(Tool.TRANSACTIONS, "describe --transactional-id NAME").shows("* NAME * " + columns));
  }

  private void awaitProducer(String row) throws Exception {
    String heading =
        "ProducerId ProducerEpoch LatestCoordinatorEpoch LastSequence LastTimestamp "
            + "CurrentTransactionStartOffset\n";
    await(Tool.TRANSACTIONS, "describe-producers --topic NAME --partition 1", heading + row);
  }

  private List<String> readCommitted(int partition, int count) {
    try (var consumer = consumer("isolation.level=read_committed")) {
      consumer.assign(List.of(partition(partition)));
      return values(poll(consumer, count));
    }
  }

  /** What a write that arrives after its transaction's end leaves, where leaders do not verify. */
  private void writeUnknownToAnyCoordinator(String leader) throws Exception {
    var record = new SimpleRecord(System.currentTimeMillis(), "hanging".getBytes(UTF_8));
    var batch = MemoryRecords.withTransactionalRecords(Compression.NONE, STRAY_PRODUCER, (short) 0, 0, record);
    var topic = new ProduceRequestData.TopicProduceData().setName(name);
    topic.partitionData().add(new ProduceRequestData.PartitionProduceData().setRecords(batch));
    var data = new ProduceRequestData().setTransactionalId(name).setAcks((short) -1);
    data.setTimeoutMs((int) PATIENCE.toMillis()).topicData().add(topic);

    var header = new RequestHeader(ApiKeys.PRODUCE, OLD_PRODUCE, name, 0);
    byte[] request = new ProduceRequest(data, OLD_PRODUCE).serializeWithHeader(header).array();
    var answer = ByteBuffer.wrap(BrokerView.ask(leader, request));
    equal(Map.of(Errors.NONE, 1), AbstractResponse.parseResponse(answer, header).errorCounts());
  }
}
