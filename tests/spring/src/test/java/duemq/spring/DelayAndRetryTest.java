package duemq.spring;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Await;
import duemq.support.Broker;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.support.RocketMQHeaders;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.messaging.Message;
import org.springframework.messaging.support.MessageBuilder;

/** The listeners start before their topics exist, as in a first deployment. */
class DelayAndRetryTest {
    // Retries start at level 3, and the example uses level 16.
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s 2s" + " 1s".repeat(14));
    @RegisterExtension
    @Order(2)
    static final Application APP = new Application(BROKER, Inbox.class, OrderTimeouts.class, Orders.class);

    private final Inbox inbox = APP.bean(Inbox.class);

    @Test
    void levelMessageArrivesWholeAndNotEarly() throws Exception {
        Message<String> message = MessageBuilder.withPayload("level")
                .setHeader(RocketMQHeaders.KEYS, "order-42")
                .setHeader("region", "eu")
                .build();

        long before = System.currentTimeMillis();
        SendResult sent = APP.template().syncSend(Inbox.TOPIC + ":unpaid", message, 15_000, 2);

        MessageExt got = inbox.await("level", 0).notBefore(before + 2000).message();
        assertEquals(sent.getMsgId(), got.getMsgId());
        assertEquals("unpaid", got.getTags());
        assertEquals("order-42", got.getKeys());
        assertEquals("eu", got.getUserProperty("region"));
    }

    @Test
    void timerMessagesAreNotEarly() throws Exception {
        long before = System.currentTimeMillis();
        APP.template().syncSendDelayTimeSeconds(Inbox.TOPIC, "seconds", 2);
        APP.template().syncSendDelayTimeMills(Inbox.TOPIC, "milliseconds", 1500);
        APP.template().syncSendDeliverTimeMills(Inbox.TOPIC, "instant", before + 2500);

        inbox.await("seconds", 0).notBefore(before + 2000);
        inbox.await("milliseconds", 0).notBefore(before + 1500);
        inbox.await("instant", 0).notBefore(before + 2500);
    }

    @Test
    void listenersExceptionBringsARetry() throws Exception {
        SendResult sent = APP.template().syncSend(Inbox.TOPIC, "flaky");

        Inbox.Arrival previous = inbox.await("flaky", 0);
        for (int attempt = 1; attempt <= 2; attempt++) {
            previous = inbox.await("flaky", attempt).notBefore(previous.atMs() + 1000);
            assertEquals(Inbox.TOPIC, previous.message().getTopic());
            assertEquals(sent.getMsgId(), previous.message().getMsgId());
        }
    }

    @Test
    void exampleClosesTheOrder() throws Exception {
        APP.bean(OrderTimeouts.class).start("order-42");

        Await.until(() -> assertEquals(List.of("order-42"), APP.bean(Orders.class).closed));
    }
}
