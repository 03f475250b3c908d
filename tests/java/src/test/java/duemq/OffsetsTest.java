package duemq;

import static duemq.support.Messages.message;
import static duemq.support.Messages.numbered;
import static duemq.support.Messages.queue;
import static duemq.support.Messages.sendNumbered;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Broker;
import duemq.support.Clients;
import duemq.support.Inbox;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class OffsetsTest {
    @RegisterExtension
    static final Broker BROKER = new Broker();
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    @Test
    void aRestartedConsumerGoesOnWhereItStopped() throws Exception {
        consumeNewMessagesOnly("resumed", "before");
        consumeNewMessagesOnly("resumed", "after");
    }

    @Test
    void aRestartedBrokerKnowsWhereAGroupStopped() throws Exception {
        consumeNewMessagesOnly("remembered", "before");
        BROKER.restart();
        consumeNewMessagesOnly("remembered", "after");
    }

    @Test
    // Later 4.x clients deprecate these queries, and 4.5.1 has nothing in their place.
    @SuppressWarnings("deprecation")
    void aQueueTellsItsBoundsAndTheOffsetAtATime() throws Exception {
        clients.createTopic("searched", 1);
        MessageQueue queue = queue("searched", 0);
        DefaultMQProducer producer = clients.producer();
        assertEquals(0, producer.maxOffset(queue));
        for (String body : numbered("spaced", 5)) {
            producer.send(message("searched", body, 0));
            // Gives each message a store time of its own.
            Thread.sleep(5);
        }

        assertEquals(0, producer.minOffset(queue));
        assertEquals(5, producer.maxOffset(queue));
        assertEquals(0, producer.searchOffset(queue, 0));
        List<MessageExt> messages = clients.readAll("searched");
        assertEquals(5, messages.size());
        for (MessageExt message : messages) {
            assertEquals(message.getQueueOffset(), producer.searchOffset(queue, message.getStoreTimestamp()));
            assertEquals(message.getQueueOffset(), producer.searchOffset(queue, message.getStoreTimestamp() - 1));
        }
    }

    private void consumeNewMessagesOnly(String topic, String prefix) throws Exception {
        List<String> bodies = sendNumbered(clients.producer(), topic, prefix, 12);
        Inbox inbox = clients.consumer(topic);
        inbox.expect(bodies);
        inbox.leave();
    }
}
