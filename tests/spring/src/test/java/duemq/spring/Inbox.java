package duemq.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Await;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;

/** A listener that remembers what it was given, and fails the first two attempts at the body "flaky". */
@RocketMQMessageListener(topic = Inbox.TOPIC, consumerGroup = "inbox")
class Inbox implements RocketMQListener<MessageExt> {
    static final String TOPIC = "orders";

    private final List<Arrival> arrivals = new CopyOnWriteArrayList<>();

    @Override
    public void onMessage(MessageExt message) {
        var arrival = new Arrival(message, new String(message.getBody(), UTF_8), System.currentTimeMillis());
        arrivals.add(arrival);
        if (arrival.body().equals("flaky") && message.getReconsumeTimes() < 2) {
            throw new IllegalStateException("failing on purpose");
        }
    }

    /** Waits for the given attempt at a message, counting from 0. */
    Arrival await(String body, int attempt) throws Exception {
        Await.until(() -> assertFalse(find(body, attempt).isEmpty(), "no attempt " + attempt + " at " + body));
        return find(body, attempt).get(0);
    }

    List<Arrival> find(String body, int attempt) {
        return arrivals.stream()
                .filter(arrival -> arrival.body().equals(body) && arrival.message().getReconsumeTimes() == attempt)
                .toList();
    }

    record Arrival(MessageExt message, String body, long atMs) {
        Arrival notBefore(long dueMs) {
            assertTrue(atMs >= dueMs, body + " arrived " + (dueMs - atMs) + " ms early");
            return this;
        }
    }
}
