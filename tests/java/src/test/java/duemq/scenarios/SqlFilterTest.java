package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.message;
import static duemq.support.Messages.queue;

import duemq.support.Await;
import duemq.support.Broker;
import duemq.support.Inbox;
import duemq.support.Scenario;
import duemq.support.Table;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;

// Later clients deprecate the pull consumer, and no other can try many filters in one go.
@SuppressWarnings("deprecation")
class SqlFilterTest extends Scenario {
    private static final String BAD_SYNTAX = refused(23);

    @Test
    void expressionsSelect() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(tagged("paid", message(topic, "a", "n", "5", "city", "Oslo", "vip", "true")));
        producer.send(tagged("unpaid", message(topic, "b", "n", "10", "city", "杭州", "vip", "false")));
        producer.send(tagged("paid", message(topic, "c", "n", "5.0", "city", "O'Hare", "vip", "TRUE")));
        producer.send(message(topic, "d", "n", "five", "city", "oslo", "vip", "yes"));
        producer.send(message(topic, "e", "n", "-3", "big", "9000000000", "low", "-3"));
        producer.send(message(topic, "f"));
        clients.awaitStored(topic, 6);

        DefaultMQPullConsumer puller = puller();
        for (List<String> row : Table.read("sql92.txt", " +-> ")) {
            String expression = row.get(0);
            String verdict = outcome(() -> check(puller, expression));
            seen.expect(expression, row.get(1), verdict.equals(ACCEPTED) ? selected(puller, expression) : verdict);
        }
    }

    @Test
    void badSyntaxFailsAPull() throws Exception {
        clients.producer().send(message(topic, "unfiltered"));
        clients.awaitStored(topic, 1);
        DefaultMQPullConsumer puller = puller();

        seen.expect("pull", BAD_SYNTAX, outcome(() -> selected(puller, "amount >")));
    }

    @Test
    void aPushConsumerGetsItsMatchesAndTheirRetries() throws Exception {
        Inbox inbox = new Inbox(topic, "*", message -> message.getReconsumeTimes() == 1).retryingAt(1);
        inbox.consumer().subscribe(topic, MessageSelector.bySql("amount BETWEEN 100 AND 200 AND TAGS = 'unpaid'"));
        clients.start(inbox);
        DefaultMQProducer producer = clients.producer();
        for (String amount : List.of("99", "201", "150")) {
            Message message = tagged("unpaid", message(topic, amount, "amount", amount));
            message.setDelayTimeLevel(1);
            producer.send(message);
        }

        inbox.await(2);
        seen.expect("deliveries", List.of("150", "150"), inbox.bodies());
    }

    @Test
    void badSyntaxFailsTheStartOfAPushConsumer() throws Exception {
        Inbox inbox = new Inbox(topic, "*");
        inbox.consumer().subscribe(topic, MessageSelector.bySql("amount >"));

        seen.expect("start", BAD_SYNTAX, outcome(() -> clients.start(inbox)));
    }

    /** It sends no SQL92 until the answer to a heartbeat has told it the broker's version. */
    private DefaultMQPullConsumer puller() throws Exception {
        DefaultMQPullConsumer puller = clients.puller(group);
        puller.maxOffset(queue(topic, 0));
        Await.until("a heartbeat", () -> {
            instance(puller).sendHeartbeatToAllBrokerWithLock();
            return instance(puller).findBrokerAddressInSubscribe(Broker.NAME, 0, true).getBrokerVersion() > 0;
        });
        return puller;
    }

    /** Asks what a push consumer asks at its start. */
    private Void check(DefaultMQPullConsumer puller, String expression) throws Exception {
        // The class of a subscription has moved between clients, so an idle consumer makes it.
        var idle = new DefaultMQPushConsumer(group);
        idle.subscribe(topic, MessageSelector.bySql(expression));
        MQClientInstance client = instance(puller);
        client.getMQClientAPIImpl().checkClientInBroker(client.findBrokerAddrByTopic(topic), group,
                client.getClientId(), idle.getDefaultMQPushConsumerImpl().getSubscriptionInner().get(topic), 15_000);
        return null;
    }

    private String selected(DefaultMQPullConsumer puller, String expression) throws Exception {
        PullResult result = puller.pull(queue(topic, 0), MessageSelector.bySql(expression), 0, 32);
        return result.getPullStatus() == PullStatus.FOUND ? String.join("", bodies(result.getMsgFoundList())) : "none";
    }

    private static MQClientInstance instance(DefaultMQPullConsumer puller) {
        return puller.getDefaultMQPullConsumerImpl().getRebalanceImpl().getmQClientFactory();
    }

    private static Message tagged(String tag, Message message) {
        message.setTags(tag);
        return message;
    }
}
