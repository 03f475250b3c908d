package duemq.scenarios;

import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;

import duemq.support.Arrival;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.time.Duration;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TimerTest extends Scenario {
    @Test
    void aLevelDelaysAMessageAndKeepsItIntact() throws Exception {
        Inbox inbox = clients.consumer(topic);
        Message message = keyed("order-42 shop-7", message(topic, "close order 42", "customer", "Zoë"));
        message.setTags("unpaid");
        message.setFlag(42);
        message.setDelayTimeLevel(2);
        long before = System.currentTimeMillis();
        SendResult result = clients.producer().send(message);

        Arrival arrival = inbox.await(1).get(0);
        assertNotBefore(before, Duration.ofSeconds(2), arrival);
        seen.expect("keeps its id", true, result.getMsgId().equals(arrival.message().getMsgId()));
        seen.describe("message", arrival.message());
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({"TIMER_DELAY_MS, 2000", "TIMER_DELAY_SEC, 2", "TIMER_DELIVER_MS,"})
    void aUserPropertyDelays(String property, Long delay) throws Exception {
        Inbox inbox = clients.consumer(topic);
        DefaultMQProducer producer = clients.producer();
        long before = System.currentTimeMillis();
        producer.send(message(topic, "timed", property, String.valueOf(delay == null ? before + 2_000 : delay)));

        Arrival arrival = inbox.await(1).get(0);
        assertNotBefore(before, Duration.ofSeconds(2), arrival);
        seen.expect("body", "timed", arrival.body());
    }

    @Test
    void whichPropertiesHoldAMessageBack() throws Exception {
        DefaultMQProducer producer = clients.producer();
        String inAnHour = String.valueOf(System.currentTimeMillis() + 3_600_000);
        producer.send(message(topic, "seconds", "TIMER_DELAY_SEC", "3600"));
        producer.send(message(topic, "millis", "TIMER_DELAY_MS", "3600000"));
        producer.send(message(topic, "time", "TIMER_DELIVER_MS", inAnHour));
        producer.send(message(topic, "hosted", "__STARTDELIVERTIME", inAnHour));
        producer.send(message(topic, "past", "TIMER_DELIVER_MS", String.valueOf(System.currentTimeMillis() - 60_000)));
        Message both = message(topic, "level first", "TIMER_DELAY_SEC", "3600");
        both.setDelayTimeLevel(1);
        producer.send(both);

        Inbox inbox = clients.start(new Inbox(topic, "*").singleThreaded());
        inbox.await("past");
        seen.expect("delivered", List.of("level first", "past"), inbox.await("level first").stream().sorted().toList());
    }

    @Test
    void aBadTimeIsRefused() throws Exception {
        DefaultMQProducer producer = clients.producer();
        seen.expect("no number", refused(13),
                outcome(() -> producer.send(message(topic, "-", "TIMER_DELAY_MS", "1.5"))));
        seen.expect("too far ahead", refused(13),
                outcome(() -> producer.send(message(topic, "-", "TIMER_DELAY_SEC", "90000"))));
        String seconds = String.valueOf(System.currentTimeMillis() / 1000 + 60);
        seen.expect("seconds for milliseconds", refused(13),
                outcome(() -> producer.send(message(topic, "-", "TIMER_DELIVER_MS", seconds))));
    }
}
