package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.body;
import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;

import duemq.support.Arrival;
import duemq.support.Await;
import duemq.support.Inbox;
import duemq.support.Scenario;
import duemq.support.Shop;
import java.util.List;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class TransactionTest extends Scenario {
    private static final String GIVEN_UP = "TRANS_CHECK_MAX_TIME_TOPIC";

    private Shop shop;

    @BeforeEach
    void openShop() throws Exception {
        shop = new Shop(clients, group);
    }

    @Test
    void aMessageIsHiddenUntilItsCommit() throws Exception {
        SendResult sent = shop.send(keyed("order-42", message(topic, "paid", "customer", "Zoë")), () -> {
            shop.producer().send(message(topic, "witness"));
            seen.expect("before", List.of("witness"), bodies(clients.awaitStored(topic, 1)));
            return LocalTransactionState.COMMIT_MESSAGE;
        });

        List<Arrival> arrivals = clients.start(new Inbox(topic, "*").singleThreaded()).await(2);
        seen.expect("after", List.of("witness", "paid"), arrivals.stream().map(Arrival::body).toList());
        seen.expect("keeps its id", true, sent.getMsgId().equals(arrivals.get(1).message().getMsgId()));
        seen.expect("has a transaction id", true, sent.getMsgId().equals(arrivals.get(1).message().getTransactionId()));
        seen.describe("message", arrivals.get(1).message());
    }

    @Test
    void anEndedTransactionIsNeverChecked() throws Exception {
        shop.send(message(topic, "rolled back"), LocalTransactionState.ROLLBACK_MESSAGE);
        shop.send(message(topic, "committed"), LocalTransactionState.COMMIT_MESSAGE);
        clients.awaitStored(topic, 1);
        // Checks go by age, so the other two have had their turn when this one gets its own.
        shop.send(message(topic, "open"), LocalTransactionState.UNKNOW);

        Await.until("the check", () -> bodies(shop.checks()).contains("open"));
        seen.expect("checked", List.of("open"), bodies(shop.checks()).stream().distinct().toList());
        seen.expect("delivered", List.of("committed"), bodies(clients.readAll(topic)));
    }

    @Test
    void aCheckCanCommit() throws Exception {
        shop.answering(LocalTransactionState.COMMIT_MESSAGE);
        SendResult sent = shop.send(keyed("order-42", message(topic, "in doubt")), LocalTransactionState.UNKNOW);

        MessageExt check = shop.awaitCheck();
        seen.expect("asked about", List.of(topic, "order-42", "in doubt"),
                List.of(check.getTopic(), check.getKeys(), body(check)));
        seen.expect("transaction id is the msgId", true, sent.getMsgId().equals(check.getTransactionId()));
        seen.expect("delivered", "in doubt", clients.consumer(topic).await(1).get(0).body());
    }

    @Test
    void aCheckCanRollBack() throws Exception {
        shop.answering(LocalTransactionState.ROLLBACK_MESSAGE);
        shop.send(message(topic, "in doubt"), LocalTransactionState.UNKNOW);
        shop.awaitCheck();
        shop.answering(LocalTransactionState.UNKNOW);
        shop.send(message(topic, "witness"), LocalTransactionState.UNKNOW);
        Await.until("the next check", () -> bodies(shop.checks()).contains("witness"));

        // Were the first one still open, this would commit it too.
        shop.answering(LocalTransactionState.COMMIT_MESSAGE);
        seen.expect("delivered", List.of("witness"), bodies(clients.awaitStored(topic, 1)));
    }

    @Test
    void aRestartedProducerIsAskedAboutItsPredecessorsWork() throws Exception {
        shop.send(message(topic, "orphan"), LocalTransactionState.UNKNOW);
        shop.producer().shutdown();
        Shop successor = new Shop(clients, group).answering(LocalTransactionState.COMMIT_MESSAGE);
        // A 5.x producer knows no broker until it sends.
        successor.producer().send(message(topic, "hello"));

        seen.expect("asked about", "orphan", body(successor.awaitCheck()));
        seen.expect("delivered", true, clients.consumer(topic).await("orphan").contains("hello"));
    }

    @Test
    void theBrokerGivesUpAfterTheLastCheck() throws Exception {
        shop.send(message(topic, topic), LocalTransactionState.UNKNOW);

        Await.until("the broker to give up", () -> bodies(clients.readAll(GIVEN_UP)).contains(topic));
        seen.expect("checks", MOST_CHECKS, shop.checks().size());
        seen.expect("delivered", List.of(), bodies(clients.readAll(topic)));
    }

    @Test
    void aCommittedMessageIsRetriedLikeAnyOther() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> message.getReconsumeTimes() == 1).retryingAt(1));
        shop.send(message(topic, "paid"), LocalTransactionState.COMMIT_MESSAGE);

        seen.expect("reconsume times", 1, inbox.await(2).get(1).message().getReconsumeTimes());
    }
}
