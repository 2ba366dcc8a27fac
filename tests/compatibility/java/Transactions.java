import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;

/** Transactions with the old Java client, and with the new one, which speaks KIP-890's second version. */
final class Transactions extends Scenario {
  Transactions(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void readersSeeOnlyWhatWasCommitted() throws Exception {
    createTopic(3);
    var producer = transactor();
    for (String value : List.of("first", "aborted", "second")) {
      producer.beginTransaction();
      for (int partition = 0; partition < 3; partition++) {
        producer.send(new ProducerRecord<>(name, partition, null, value)).get();
      }
      if (value.equals("aborted")) {
        producer.abortTransaction();
      } else {
        producer.commitTransaction();
      }
    }
    for (int partition = 0; partition < 3; partition++) {
      equal(List.of("first", "second"), values(poll(committedReader(partition), 2)));
      equal(List.of("first", "aborted", "second"), values(read(partition, 3)));
    }
  }

  public void anOpenTransactionHoldsBackLaterRecords() throws Exception {
    createTopic(1);
    produce(0, List.of("before"));
    var producer = transactor();
    open(producer, "within");
    produce(0, List.of("after"));
    var reader = committedReader(0);
    equal(List.of("before"), values(poll(reader, 1)));
    equal(Map.of(partition(0), 1L), reader.endOffsets(List.of(partition(0))));
    producer.commitTransaction();
    equal(List.of("within", "after"), values(poll(reader, 2)));
  }

  public void offsetsCommitAndAbortWithTheRecords() throws Exception {
    createTopic(1);
    produce(0, numbered(0, 5));
    var member = own(consumer("group.id=" + name, "isolation.level=read_committed"));
    member.subscribe(List.of(name));
    poll(member, 5);
    var producer = transactor();

    open(producer, "kept");
    producer.sendOffsetsToTransaction(Map.of(partition(0), new OffsetAndMetadata(2)), member.groupMetadata());
    equal(Map.of(), committed(name));
    producer.commitTransaction();
    open(producer, "dropped");
    producer.sendOffsetsToTransaction(Map.of(partition(0), new OffsetAndMetadata(5)), member.groupMetadata());
    producer.abortTransaction();

    // A consumer asks for stable offsets, and so waits for the abort's marker.
    var successor = own(consumer("group.id=" + name));
    successor.assign(List.of(partition(0)));
    equal(2L, successor.position(partition(0)));
  }

  public void aNewProducerFencesTheOldOne() throws Exception {
    createTopic(1);
    var old = transactor();
    open(old, "fenced");
    var successor = transactor();
    cannotCommit(old, "ProducerFencedException");
    open(successor, "kept");
    successor.commitTransaction();
    equal(List.of("kept"), values(poll(committedReader(0), 1)));
  }

  public void aTransactionThatTimesOutIsAborted() throws Exception {
    createTopic(1);
    var producer = own(producer("transactional.id=" + name, "transaction.timeout.ms=10000"));
    producer.initTransactions();
    open(producer, "late");
    produce(0, List.of("after"));
    equal(List.of("after"), values(poll(committedReader(0), 1)));
    // KAFKA-20785: in the second version, Kafka takes the commit for a retry of the wrong kind.
    boolean isMistaken = name.startsWith("java-new") && Brokers.underTest == Brokers.Make.KAFKA;
    cannotCommit(producer, isMistaken ? "InvalidTxnStateException" : "ProducerFencedException");
  }

  private KafkaProducer<String, String> transactor() {
    var producer = own(producer("transactional.id=" + name, "transaction.timeout.ms=600000"));
    producer.initTransactions();
    return producer;
  }

  private void open(KafkaProducer<String, String> producer, String value) throws Exception {
    producer.beginTransaction();
    producer.send(new ProducerRecord<>(name, 0, null, value)).get();
  }

  private KafkaConsumer<String, String> committedReader(int partition) {
    var consumer = own(consumer("isolation.level=read_committed"));
    consumer.assign(List.of(partition(partition)));
    return consumer;
  }

  private static void cannotCommit(KafkaProducer<String, String> producer, String exception) {
    try {
      producer.commitTransaction();
    } catch (KafkaException error) {
      equal(exception, error.getClass().getSimpleName());
      return;
    }
    throw new AssertionError("the commit succeeded");
  }
}
