package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.DuemqOnly;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.time.Duration;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;

/** Cancelling and replacing by business key, which takes nothing but user properties. */
@DuemqOnly
class KeyCancelTest extends Scenario {
    @Test
    void aCancelWithdrawsEveryPendingMessageOfItsKey() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(keyed("order-1", message(topic, "by level", AN_HOUR)));
        producer.send(keyed("shop-7 order-1", message(topic, "by timer", "TIMER_DELAY_SEC", "3600")));
        producer.send(keyed("order-2", message(topic, "another order", AN_HOUR)));

        assertEquals(2, producer.send(cancel("order-1")).getQueueOffset(), "how many were cancelled");
        assertEquals(0, producer.send(cancel("order-1")).getQueueOffset(), "how many were cancelled again");
        assertEquals(1, broker().pending(topic));
        assertEquals(1, broker().run("pending", "-t", topic, "--key", "order-2").size());
        producer.send(message(topic, "witness"));
        assertEquals(List.of("witness"), bodies(clients.awaitStored(topic, 1)));
    }

    @Test
    void aCancelTellsWhenItIsTooLateOrUnknown() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(keyed("order-1", message(topic, "released", 1)));
        clients.awaitStored(topic, 1);

        assertEquals(refused(604), outcome(() -> producer.send(cancel("order-1"))));
        assertEquals(refused(22), outcome(() -> producer.send(cancel("order-9"))));
    }

    @Test
    void aReplacementTakesThePlaceOfWhatIsPending() throws Exception {
        Inbox inbox = clients.consumer(topic);
        DefaultMQProducer producer = clients.producer();
        producer.send(keyed("order-1", message(topic, "first", AN_HOUR)));
        producer.send(replacement("second", "3600"));
        assertEquals(1, broker().pending(topic));
        producer.send(replacement("third", "1"));

        inbox.expect(List.of("third"));
        inbox.arrivals().get(0).assertNotEarly(Duration.ofSeconds(1));
        assertEquals(0, broker().pending(topic));
    }

    @Test
    void aReplacementNeedsADelay() throws Exception {
        DefaultMQProducer producer = clients.producer();
        assertEquals(refused(13), outcome(() -> producer.send(message(topic, "now", "DUEMQ_REPLACE_KEY", "order-1"))));
    }

    private Message cancel(String key) {
        return message(topic, "cancel", "DUEMQ_CANCEL_KEY", key);
    }

    private Message replacement(String body, String seconds) {
        return keyed("order-1", message(topic, body, "DUEMQ_REPLACE_KEY", "order-1", "TIMER_DELAY_SEC", seconds));
    }
}
