package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.body;
import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Arrival;
import duemq.support.Await;
import duemq.support.Broker;
import duemq.support.DuemqOnly;
import duemq.support.Endpoint;
import duemq.support.Inbox;
import duemq.support.Scenario;
import duemq.support.Shop;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

/** The whole broker stops and starts, while its clients stay up. */
@DuemqOnly
class BrokerRestartTest extends Scenario {
    @Override
    protected Broker ownBroker() {
        return new Broker(Endpoint.ipv4(), SETTINGS);
    }

    @Test
    void aDelayedMessageAndARetrySurvive() throws Exception {
        clients.producer().send(message(topic, "retried"));
        Predicate<MessageExt> accepts = message -> body(message).equals("delayed") || message.getReconsumeTimes() > 0;
        Inbox inbox = clients.start(new Inbox(topic, "*", accepts).retryingAt(5));
        String retries = "%RETRY%" + group;
        Await.until("the retry to be taken back", () -> broker().pending() == 1 || inbox.arrivals().size() > 1);
        clients.producer().send(message(topic, "delayed", 5));
        broker().restart();

        // The consumer may see the first attempt again: it had not committed its offset yet.
        Await.until("both messages", () -> inbox.arrivals().stream()
                .filter(arrival -> arrival.message().getDelayTimeLevel() == 5)
                .map(Arrival::body)
                .distinct()
                .count() == 2);
        inbox.arrivals().stream()
                .filter(arrival -> arrival.message().getDelayTimeLevel() == 5)
                .forEach(arrival -> arrival.assertNotEarly(Duration.ofSeconds(5)));
        assertEquals(List.of("retried", "delayed"), bodies(clients.readAll(topic)));
        assertEquals(List.of("retried"), bodies(clients.readAll(retries)));
    }

    @Test
    void aMessageFromBeforeCanBeSentBack() throws Exception {
        clients.producer().send(message(topic, "slow to fail"));
        var restarted = new CompletableFuture<Boolean>();
        Inbox inbox = new Inbox(topic, "*", message -> message.getReconsumeTimes() > 0 || !restarted.join());
        clients.start(inbox.retryingAt(1)).await(1);
        try {
            broker().restart();
        } finally {
            restarted.complete(true);
        }

        assertEquals(1, clients.awaitStored("%RETRY%" + group, 1).get(0).getDelayTimeLevel());
        Await.until("the retry", () -> inbox.arrivals().stream().anyMatch(it -> it.message().getReconsumeTimes() == 1));
    }

    @Test
    void anOpenTransactionIsCheckedAndEndedOnesStayEnded() throws Exception {
        var shop = new Shop(clients, group);
        shop.send(message(topic, "rolled back"), LocalTransactionState.ROLLBACK_MESSAGE);
        shop.send(message(topic, "committed"), LocalTransactionState.COMMIT_MESSAGE);
        clients.awaitStored(topic, 1);
        shop.send(message(topic, "open"), LocalTransactionState.UNKNOW);
        broker().restart();
        shop.answering(LocalTransactionState.COMMIT_MESSAGE);

        assertEquals(List.of("committed", "open"), bodies(clients.awaitStored(topic, 2)));
        assertEquals(List.of("open"), bodies(shop.checks()).stream().distinct().toList());
    }

    @Test
    void aTransactionMayCommitAcrossIt() throws Exception {
        new Shop(clients, group).send(message(topic, "slow"), () -> {
            broker().restart();
            return LocalTransactionState.COMMIT_MESSAGE;
        });

        assertEquals(List.of("slow"), bodies(clients.awaitStored(topic, 1)));
    }

    @Test
    void aTransactionWaitsForAProducerHoweverLong() throws Exception {
        var shop = new Shop(clients, group);
        shop.send(message(topic, "orphan"), LocalTransactionState.UNKNOW);
        shop.producer().shutdown();
        broker().restart();
        // Longer than the timeout and all the checks together.
        Thread.sleep((MOST_CHECKS + 5) * 1_000);
        new Shop(clients, group).answering(LocalTransactionState.COMMIT_MESSAGE).producer().send(message(topic, "hi"));

        assertTrue(bodies(clients.awaitStored(topic, 2)).contains("orphan"));
    }

    /** Only the broker filters by SQL92, and a push consumer names its filter in heartbeats alone. */
    @Test
    void aSqlFilterHoldsBeforeTheNextHeartbeat() throws Exception {
        Inbox inbox = new Inbox(topic, "*").singleThreaded();
        inbox.consumer().subscribe(topic, MessageSelector.bySql("amount > 100"));
        inbox.consumer().setHeartbeatBrokerInterval(15_000);
        clients.start(inbox);
        clients.producer().send(message(topic, "before", "amount", "101"));
        inbox.await("before");
        broker().restart();
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "small", "amount", "100"));
        producer.send(message(topic, "after", "amount", "102"));

        assertEquals(List.of("before", "after"), inbox.await("after").stream().distinct().toList());
    }
}
