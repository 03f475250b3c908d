package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.body;
import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;

import duemq.support.Await;
import duemq.support.Scenario;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

// Later clients deprecate the look-ups of a producer.
@SuppressWarnings("deprecation")
class LookupTest extends Scenario {
    private static final String PARKED = "SCHEDULE_TOPIC_XXXX";

    private DefaultMQProducer producer;

    @BeforeEach
    void connect() throws Exception {
        producer = clients.producer();
    }

    @Test
    void byOffsetId() throws Exception {
        SendResult sent = producer.send(keyed("order-42", message(topic, "sought", "customer", "Zoë")));

        MessageExt found = producer.viewMessage(topic, sent.getOffsetMsgId());
        seen.expect("same message", true, sent.getMsgId().equals(found.getMsgId()));
        seen.describe("message", found);
    }

    @Test
    void theIdOfADelayedSendFindsTheParkedMessage() throws Exception {
        SendResult sent = producer.send(message(topic, "waiting", AN_HOUR));

        MessageExt found = producer.viewMessage(topic, sent.getOffsetMsgId());
        seen.expect("place", List.of(PARKED, AN_HOUR - 1), List.of(found.getTopic(), found.getQueueId()));
        seen.expect("offset is the result's", true, sent.getQueueOffset() == found.getQueueOffset());
        seen.expect("bound for", topic + " 0", found.getProperty("REAL_TOPIC") + " " + found.getProperty("REAL_QID"));
        seen.expect("body", "waiting", body(found));
    }

    @Test
    void theIdOfADeliveryFindsTheReleasedMessage() throws Exception {
        producer.send(message(topic, "released", 1));
        var delivered = (MessageClientExt) clients.awaitStored(topic, 1).get(0);

        MessageExt found = producer.viewMessage(topic, delivered.getOffsetMsgId());
        seen.expect("message", List.of(topic, "released"), List.of(found.getTopic(), body(found)));
    }

    /** Not by {@code viewMessage}, which first takes the key for an offset id and dials whatever that spells. */
    @Test
    void byUniqueKey() throws Exception {
        String plain = producer.send(message(topic, "plain")).getMsgId();
        String delayed = producer.send(message(topic, "delayed", 1)).getMsgId();

        MQAdminImpl admin = clients.admin();
        seen.expect("plain", "plain", body(awaitFound(() -> admin.queryMessageByUniqKey(topic, plain))));
        seen.expect("delayed", "delayed", body(awaitFound(() -> admin.queryMessageByUniqKey(topic, delayed))));
    }

    @Test
    void byKey() throws Exception {
        producer.send(keyed("order-1 shop-7", message(topic, "first")));
        producer.send(keyed("order-2 shop-7", message(topic, "second")));
        producer.send(keyed("order-3 shop-7 " + topic, message(topic, "waiting", AN_HOUR)));
        producer.send(keyed("shop-7 订单", message(topic, "released", 1)));
        awaitFound(() -> producer.queryMessage(topic, "订单", 32, 0, Long.MAX_VALUE));

        seen.expect("one", List.of("first"), query(topic, "order-1", 32, 0));
        seen.expect("several", List.of("first", "released", "second"), query(topic, "shop-7", 32, 0));
        seen.expect("at most one, the newest", List.of("released"), query(topic, "shop-7", 1, 0));
        seen.expect("parked", List.of("waiting"), query(PARKED, topic, 32, 0));
        seen.expect("not released yet", refused(208), outcome(() -> query(topic, "order-3", 32, 0)));
        seen.expect("part of a key", refused(208), outcome(() -> query(topic, "shop", 32, 0)));
        long inAnHour = System.currentTimeMillis() + 3_600_000;
        seen.expect("outside the window", refused(208), outcome(() -> query(topic, "shop-7", 32, inAnHour)));
    }

    private List<String> query(String in, String key, int most, long since) throws Exception {
        return bodies(producer.queryMessage(in, key, most, since, Long.MAX_VALUE).getMessageList()).stream()
                .sorted()
                .toList();
    }

    /** Keys are indexed a moment after the send is answered. */
    private static <T> T awaitFound(Callable<T> lookUp) throws Exception {
        Await.until("the look-up to succeed", () -> outcome(lookUp).equals(ACCEPTED));
        return lookUp.call();
    }
}
