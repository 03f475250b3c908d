package duemq.mqadmin.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Await;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQClientException;

/** A push consumer that remembers the bodies it was given. */
public final class Inbox {
    private final DefaultMQPushConsumer consumer;
    private final List<String> bodies = new CopyOnWriteArrayList<>();
    private final AtomicInteger popped = new AtomicInteger();

    Inbox(String group, String topic) throws MQClientException {
        consumer = new DefaultMQPushConsumer(group);
        consumer.subscribe(topic, "unpaid");
        // A shutdown then commits all that was consumed.
        consumer.setAwaitTerminationMillisWhenShutdown(Await.GENEROUS.toMillis());
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.stream().filter(message -> message.getProperty("POP_CK") != null)
                    .forEach(message -> popped.incrementAndGet());
            messages.forEach(message -> bodies.add(new String(message.getBody(), UTF_8)));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
    }

    public DefaultMQPushConsumer consumer() {
        return consumer;
    }

    /** How many messages came by POP. */
    public int poppedCount() {
        return popped.get();
    }

    public String clientId() {
        return consumer.buildMQClientId();
    }

    /** Waits until exactly these have arrived, in any order. */
    public Inbox await(String... expected) throws Exception {
        Await.until(() -> assertEquals(Stream.of(expected).sorted().toList(), bodies.stream().sorted().toList()));
        return this;
    }
}
