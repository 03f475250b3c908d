package duemq.scenarios.since5;

import static duemq.support.Messages.message;

import duemq.support.Arrival;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.time.Duration;
import java.util.function.Consumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;

class TimerSetterTest extends Scenario {
    @Test
    void setDelayTimeMs() throws Exception {
        arrivesAfter(Duration.ofMillis(2_500), message -> message.setDelayTimeMs(2_500));
    }

    @Test
    void setDelayTimeSec() throws Exception {
        arrivesAfter(Duration.ofSeconds(3), message -> message.setDelayTimeSec(3));
    }

    @Test
    void setDeliverTimeMs() throws Exception {
        // Far enough ahead to be in the future still when it reaches a busy broker.
        arrivesAfter(Duration.ofSeconds(8), message -> message.setDeliverTimeMs(System.currentTimeMillis() + 8_000));
    }

    private void arrivesAfter(Duration delay, Consumer<Message> setter) throws Exception {
        Inbox inbox = clients.consumer(topic);
        DefaultMQProducer producer = clients.producer();
        Message message = message(topic, "timed");
        long before = System.currentTimeMillis();
        setter.accept(message);
        SendResult result = producer.send(message);

        Arrival arrival = inbox.await(1).get(0);
        assertNotBefore(before, delay, arrival);
        seen.expect("keeps its id", true, result.getMsgId().equals(arrival.message().getMsgId()));
        seen.describe("message", arrival.message());
    }
}
