package duemq;

import static duemq.support.Messages.message;
import static duemq.support.Messages.queue;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Broker;
import duemq.support.Clients;
import java.util.List;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.function.Executable;

/** A refused send tells the producer why, and stores nothing. */
class RefusalTest {
    private static final String TOPIC = "guarded";

    @RegisterExtension
    static final Broker BROKER = new Broker(
            "maxMessageSize=2048", "messageDelayLevel=1s 2s", "delayLevelOverflow=reject");
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    private DefaultMQProducer producer;

    @BeforeEach
    void connect() throws Exception {
        clients.createTopic(TOPIC, 2);
        producer = clients.producer();
    }

    @AfterEach
    void nothingWasStored() throws Exception {
        assertEquals(0, BROKER.pending());
        assertEquals(List.of(), clients.readAll(TOPIC));
    }

    @Test
    void aBodyOverTheLimit() throws Exception {
        producer.send(message("at-the-limit", "x".repeat(2048), 0));
        assertRefused("maxMessageSize is 2048", () -> producer.send(message(TOPIC, "x".repeat(2049), 0)));
    }

    @Test
    void aDelayThatIsNoNumber() {
        Message message = message(TOPIC, "vague", 0);
        MessageAccessor.putProperty(message, "DELAY", "soon");
        assertRefused("DELAY must be a level's number", () -> producer.send(message));
    }

    @Test
    void aLevelAboveTheTable() {
        assertRefused("level 3 is above the highest", () -> producer.send(message(TOPIC, "far off", 3)));
    }

    @Test
    void aQueueThatDoesNotExist() {
        assertRefused("no queue 99", () -> producer.send(message(TOPIC, "astray", 1), queue(TOPIC, 99)));
    }

    private static void assertRefused(String cause, Executable send) {
        String told = assertThrows(MQBrokerException.class, send).getErrorMessage();
        assertTrue(told.contains(cause), told);
    }
}
