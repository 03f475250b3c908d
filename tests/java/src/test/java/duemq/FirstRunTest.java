package duemq;

import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Arrival;
import duemq.support.Await;
import duemq.support.Broker;
import duemq.support.Clients;
import duemq.support.Inbox;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What a newcomer tries first, with default settings and a consumer that is older than its topic. */
class FirstRunTest {
    @RegisterExtension
    static final Broker BROKER = new Broker();
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    @Test
    void tenOrdersArriveOnceAndIntactAfterTenSeconds() throws Exception {
        Inbox inbox = settledConsumer("orders");
        DefaultMQProducer producer = clients.producer();
        Map<String, Sent> sent = new HashMap<>();
        for (int number = 0; number < 10; number++) {
            Message order = message("orders", "close order " + number + " 订单", 3);
            order.setTags("unpaid");
            order.setKeys(List.of("order-" + number, "shop-7"));
            order.putUserProperty("customer", "Zoë " + number);
            long before = System.currentTimeMillis();
            SendResult result = producer.send(order);
            assertEquals(SendStatus.SEND_OK, result.getSendStatus());
            sent.put(result.getMsgId(), new Sent(order, before, System.currentTimeMillis()));
        }

        // The client's own rebalance comes 20 s after its start.
        report("level 3", inbox.await(10, Duration.ofSeconds(15)));
        // Time for a repeat to show.
        Thread.sleep(1_000);
        for (Arrival arrival : inbox.arrivals()) {
            Sent original = sent.remove(arrival.message().getMsgId());
            assertNotNull(original, "a repeat, or a changed msgId: " + arrival);
            original.assertIntact(arrival.message());
            arrival.assertNotEarly(Duration.ofSeconds(10));
        }
    }

    @Test
    void theFirstMessageOfANewTopicIsPromptAtLevelOne() throws Exception {
        Inbox inbox = settledConsumer("reminders");
        clients.producer().send(message("reminders", "first", 1));

        List<Arrival> arrivals = inbox.await(1, Await.PROMPT);
        report("level 1", arrivals);
        arrivals.get(0).assertNotEarly(Duration.ofSeconds(1));
    }

    /** A client refreshes routes and heartbeats in its first second, which would find the topic by luck. */
    private Inbox settledConsumer(String topic) throws Exception {
        if (Clients.ARE_5X) {
            // A 5.x consumer looks for a missing topic every 30 s, and nothing that a broker sends makes it look.
            clients.createTopic(topic, 4);
        }
        Inbox inbox = clients.consumer(topic);
        Thread.sleep(1_500);
        return inbox;
    }

    private static void report(String what, List<Arrival> arrivals) {
        System.out.printf("client %s, %s on a new topic, lateness in ms: %s%n",
                Clients.VERSION, what, arrivals.stream().map(Arrival::lateness).sorted().toList());
    }

    private record Sent(Message order, long before, long after) {
        void assertIntact(MessageExt got) {
            assertEquals(order.getTopic(), got.getTopic());
            assertArrayEquals(order.getBody(), got.getBody());
            assertEquals(order.getTags(), got.getTags());
            assertEquals(order.getKeys(), got.getKeys());
            assertEquals(order.getUserProperty("customer"), got.getUserProperty("customer"));
            assertTrue(before <= got.getBornTimestamp() && got.getBornTimestamp() <= after, "born time of " + got);
        }
    }
}
