import java.nio.file.Path;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.resource.ResourceType;

/** Producers whose SASL sessions expire again and again. */
final class Reauthentication extends SecuredScenario {
  private static final int RENEWALS = 3;

  Reauthentication(String name, String bootstrap, Path folder) throws Exception {
    super(name, folder);
  }

  public void javaKeepsProducing() throws Exception {
    var producer = own(producer(briefAccess(), "linger.ms=20"));
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    int sent = 0;
    for (; metric(producer, "successful-reauthentication-total") < RENEWALS; sent++) {
      check(System.nanoTime() < deadline, "the producer does not authenticate again");
      producer.send(new ProducerRecord<>(name, "" + sent)).get();
    }
    equal(0.0, metric(producer, "failed-reauthentication-total"));
    equal(numbered(0, sent), values(read(0, sent)));
  }

  public void franzGoKeepsProducing() throws Exception {
    Output output = FranzGoSecured.franz(this, briefAccess(), "reauthenticate", RENEWALS);
    int sent = Integer.parseInt(SecuredClient.printedValues(output).get(0));
    equal(numbered(0, sent), values(read(0, sent)));
  }

  private Access briefAccess() throws Exception {
    Access.Login login = createUser("SCRAM-SHA-256");
    allow(name, ResourceType.TOPIC, name, AclOperation.WRITE);
    createTopic(1);
    return cluster.at(SecuredCluster.Listener.BRIEF).as(login);
  }
}
