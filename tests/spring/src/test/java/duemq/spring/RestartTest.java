package duemq.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Broker;
import java.util.List;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.messaging.support.MessageBuilder;

class RestartTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s 5s 5s 1s");
    @RegisterExtension
    @Order(2)
    static final Application APP = new Application(BROKER, Inbox.class);

    @Test
    void runningApplicationCarriesOn() throws Exception {
        Inbox inbox = APP.bean(Inbox.class);
        APP.template().syncSend(Inbox.TOPIC, "flaky");
        inbox.await("flaky", 0);
        long due = System.currentTimeMillis() + 5000;
        APP.template().syncSend(Inbox.TOPIC, MessageBuilder.withPayload("level").build(), 15_000, 2);
        APP.template().syncSendDeliverTimeMills(Inbox.TOPIC, "timer", due);

        BROKER.restart();
        APP.template().syncSend(Inbox.TOPIC, "after");

        inbox.await("after", 0);
        inbox.await("flaky", 2);
        for (String body : List.of("level", "timer")) {
            inbox.await(body, 0).notBefore(due);
            // A consumer may see a stored message twice across a restart, but the broker must not store it twice.
            long stored = inbox.find(body, 0).stream().map(got -> got.message().getQueueOffset()).distinct().count();
            assertEquals(1, stored, body);
        }
    }
}
