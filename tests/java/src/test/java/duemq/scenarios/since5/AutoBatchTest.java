package duemq.scenarios.since5;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;
import static duemq.support.Messages.sendAsync;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.DuemqOnly;
import duemq.support.Scenario;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.Test;

class AutoBatchTest extends Scenario {
    @Test
    @DuemqOnly
    void cancelsAreCarriedOutAndFailNoOtherMessage() throws Exception {
        var batching = new DefaultMQProducer("batching");
        batching.setAutoBatch(true);
        batching.batchMaxDelayMs(2_000);
        DefaultMQProducer producer = clients.start(batching);
        producer.send(keyed("paid", message(topic, "timeout", AN_HOUR)));

        List<CompletableFuture<SendResult>> results = Stream.of(
                        message(topic, "receipt"),
                        message(topic, "cancel", "DUEMQ_CANCEL_KEY", "paid"),
                        message(topic, "cancel", "DUEMQ_CANCEL_KEY", "unknown"))
                .map(message -> sendAsync(producer, message))
                .toList();

        assertEquals(List.of(false, false, true),
                results.stream().map(result -> result.join().getOffsetMsgId().endsWith("F".repeat(16))).toList());
        assertEquals(0, broker().pending(topic));
        assertEquals(List.of("receipt"), bodies(clients.awaitStored(topic, 1)));
    }
}
