import static org.apache.kafka.common.acl.AclOperation.READ;
import static org.apache.kafka.common.acl.AclOperation.WRITE;
import static org.apache.kafka.common.resource.ResourceType.GROUP;
import static org.apache.kafka.common.resource.ResourceType.TOPIC;
import static org.apache.kafka.common.resource.ResourceType.TRANSACTIONAL_ID;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.TransactionalIdAuthorizationException;

/** A transactional producer with the ACLs that Kafka documents for it, and none on the cluster. */
final class TransactionAcls extends SecuredScenario {
  TransactionAcls(String name, String bootstrap, Path folder) throws Exception {
    super(name, folder);
  }

  public void needOnlyTheDocumentedAcls() throws Exception {
    Access access = sasl(createUser("SCRAM-SHA-512"));
    allow(name, TRANSACTIONAL_ID, name, WRITE);
    // The reads are for the offsets that it commits.
    allow(name, TOPIC, name, WRITE, READ);
    allow(name, GROUP, name, READ);
    createTopic(1);
    var reader = own(consumer("group.id=" + name, "isolation.level=read_committed"));
    var producer = own(producer(access, "transactional.id=" + name));
    producer.initTransactions();

    producer.beginTransaction();
    producer.send(new ProducerRecord<>(name, "aborted")).get();
    producer.abortTransaction();
    producer.beginTransaction();
    producer.send(new ProducerRecord<>(name, "kept")).get();
    producer.sendOffsetsToTransaction(Map.of(partition(0), new OffsetAndMetadata(1)), reader.groupMetadata());
    producer.commitTransaction();

    eventually(() -> equal(Map.of(partition(0), 1L), committed(name)));
    reader.assign(List.of(partition(0)));
    reader.seek(partition(0), 0);
    equal(List.of("kept"), values(poll(reader, 1)));

    var other = own(producer(access, "transactional.id=" + name + "-other"));
    refused(TransactionalIdAuthorizationException.class, CompletableFuture.runAsync(other::initTransactions));
  }
}
