import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import org.apache.kafka.clients.admin.ListConfigResourcesOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.ProducerState;
import org.apache.kafka.common.TopicCollection;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.errors.UnknownTopicIdException;

/** The admin calls that only the new Java client has. */
final class NewAdminCalls extends Scenario {
  NewAdminCalls(String name, String bootstrap, Path folder) {
    super(name, bootstrap, folder);
  }

  public void topicsGoByTheirIds() throws Exception {
    Uuid id = admin().createTopics(List.of(new NewTopic(name, 1, (short) 3))).topicId(name).get();
    awaitTopic(name);
    var ids = TopicCollection.ofTopicIds(List.of(id));
    equal(name, admin().describeTopics(ids).allTopicIds().get().get(id).name());
    admin().deleteTopics(ids).all().get();
    refused(UnknownTopicIdException.class, admin().deleteTopics(ids).all());
  }

  public void producersAreDescribed() throws Exception {
    createTopic(1);
    produce(0, numbered(0, 10));
    var state = admin().describeProducers(List.of(partition(0))).partitionResult(partition(0)).get();
    equal(List.of(9), state.activeProducers().stream().map(ProducerState::lastSequence).toList());
  }

  public void configResourcesAreListed() throws Exception {
    createTopic(1);
    var types = Set.of(ConfigResource.Type.TOPIC, ConfigResource.Type.BROKER);
    var found = admin().listConfigResources(types, new ListConfigResourcesOptions()).all().get();
    check(found.contains(new ConfigResource(ConfigResource.Type.TOPIC, name)), "no topic in " + found);
    check(found.contains(new ConfigResource(ConfigResource.Type.BROKER, "2")), "no broker in " + found);
  }
}
