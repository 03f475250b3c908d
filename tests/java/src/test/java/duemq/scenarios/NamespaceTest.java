package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.message;

import duemq.support.Arrival;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;

// Client 5.x deprecates the namespaces that all three clients have.
@SuppressWarnings("deprecation")
class NamespaceTest extends Scenario {
    @Test
    void namespacesKeepTopicsAndRetriesApart() throws Exception {
        List<String> spaces = List.of("east", "west");
        List<Inbox> inboxes = new ArrayList<>();
        for (String space : spaces) {
            clients.createTopic(space + "%" + topic, 1);
            var consumer = new DefaultMQPushConsumer(space, group);
            var inbox = new Inbox(consumer, topic, "*", message -> message.getReconsumeTimes() == 1);
            inboxes.add(clients.start(inbox.retryingAt(1)));
            clients.start(new DefaultMQProducer(space, "producers")).send(message(topic, "for " + space, 1));
        }

        for (String space : spaces) {
            List<Arrival> arrivals = inboxes.get(spaces.indexOf(space)).await(2);
            String body = "for " + space;
            seen.expect(space + " got", List.of(body, body), arrivals.stream().map(Arrival::body).toList());
            seen.expect(space + " sees the topic", topic, arrivals.get(1).message().getTopic());
            seen.expect(space + " stores", List.of(body), bodies(clients.readAll(space + "%" + topic)));
        }
        seen.expect("no namespace", List.of(), bodies(clients.readAll(topic)));
    }
}
