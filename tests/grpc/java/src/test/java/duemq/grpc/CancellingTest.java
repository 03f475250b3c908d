package duemq.grpc;

import java.time.Duration;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.Test;

class CancellingTest extends Scenario {
    /** Long enough for a request to come before it on a busy machine. */
    private static final Duration DELAY = Duration.ofSeconds(15);

    @Test
    void aRecalledMessageNeverArrives() throws Exception {
        Producer producer = producer("DELAY");
        SimpleConsumer consumer = consumer();
        long due = in(DELAY);
        String recalled = producer.send(message("recalled").setDeliveryTimestamp(due).build()).getRecallHandle();
        expect("a recall", ACCEPTED, outcome(() -> producer.recallMessage(topic, recalled)));
        expect("a second recall", ACCEPTED, outcome(() -> producer.recallMessage(topic, recalled)));
        String delivered = producer.send(message("witness").setDeliveryTimestamp(due).build()).getRecallHandle();
        expect("a recall with a junk handle", "refused with 40000", outcome(() -> producer.recallMessage(topic, "x")));
        expect("what is left after a recall", "[witness]", receiveUpToWitness(consumer));
        expect("a recall after the delivery", "refused with 40000",
                outcome(() -> producer.recallMessage(topic, delivered)));
    }

    @Test
    void aKeyCanBeCancelled() throws Exception {
        Producer producer = producer("MIXED");
        SimpleConsumer consumer = consumer();
        long due = in(DELAY);
        producer.send(message("timeout").setKeys("order-42").setDeliveryTimestamp(due).build());
        producer.send(message("cancel").addProperty("DUEMQ_CANCEL_KEY", "order-42").build());
        producer.send(message("witness").setDeliveryTimestamp(due).build());
        expect("what is left after a cancel by key", "[witness]", receiveUpToWitness(consumer));
    }
}
