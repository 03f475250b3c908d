package duemq;

import static duemq.support.Messages.message;
import static duemq.support.Messages.queue;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Broker;
import duemq.support.Clients;
import java.util.List;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Topics on a broker that creates none by itself. */
class TopicCreationTest {
    @RegisterExtension
    static final Broker BROKER = new Broker("autoCreateTopicEnable=false");
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    @Test
    void aSendFailsUntilItsTopicIsCreated() throws Exception {
        DefaultMQProducer producer = clients.producer();
        var refusal = assertThrows(MQClientException.class, () -> producer.send(message("planned", "too soon", 1)));
        assertTrue(refusal.getMessage().contains("No route info"), refusal.getMessage());

        clients.createTopic("planned", 3);
        assertEquals(3, producer.fetchPublishMessageQueues("planned").size());
        producer.send(message("planned", "in time", 1));
        clients.consumer("planned").expect(List.of("in time"));
    }

    @Test
    void creatingATopicAgainAddsQueuesAndKeepsMessages() throws Exception {
        clients.createTopic("growing", 1);
        clients.producer().send(message("growing", "old queue", 0));
        clients.createTopic("growing", 6);
        clients.producer().send(message("growing", "new queue", 0), queue("growing", 5));

        clients.consumer("growing").expect(List.of("old queue", "new queue"));
    }
}
