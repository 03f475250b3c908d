package duemq;

import static duemq.support.Messages.sendNumbered;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Await;
import duemq.support.Broker;
import duemq.support.Clients;
import duemq.support.Inbox;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class RebalanceTest {
    private static final String TOPIC = "shared";

    @RegisterExtension
    static final Broker BROKER = new Broker();
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    @Test
    void queuesMovePromptlyWhenAMemberJoinsAndLeaves() throws Exception {
        clients.createTopic(TOPIC, 4);
        DefaultMQProducer producer = clients.producer();
        Inbox first = clients.consumer(TOPIC);
        Await.until("the only member to take every queue", Await.PROMPT, () -> first.queues().size() == 4);

        Inbox second = clients.consumer(TOPIC);
        Await.until("the members to share the queues", Await.PROMPT, () ->
                first.queues().size() == 2 && second.queues().size() == 2
                        && Collections.disjoint(first.queues(), second.queues()));
        List<String> sent = new ArrayList<>(sendNumbered(producer, TOPIC, "together", 20));
        first.await(10);
        second.await(10);

        second.leave();
        sent.addAll(sendNumbered(producer, TOPIC, "alone", 20));
        Await.until("the last member to take every queue", Await.PROMPT, () -> first.queues().size() == 4);
        second.bodies().forEach(body -> assertTrue(sent.remove(body), "a repeat: " + body));
        first.expect(sent);
    }
}
