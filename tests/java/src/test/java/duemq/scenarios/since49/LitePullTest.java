package duemq.scenarios.since49;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.message;
import static duemq.support.Messages.queue;
import static duemq.support.Messages.sendNumbered;

import duemq.support.Await;
import duemq.support.Scenario;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.junit.jupiter.api.Test;

class LitePullTest extends Scenario {
    @Test
    void aSubscriberGoesOnFromItsGroupsCommit() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "now"));
        producer.send(message(topic, "delayed", 1));
        DefaultLitePullConsumer first = subscriber();
        seen.expect("first", List.of("now", "delayed"), poll(first, 2));
        first.commit(Set.of(queue(topic, 0)), true);
        Await.until("the commit", () -> first.committed(queue(topic, 0)) == 2);
        first.shutdown();
        producer.send(message(topic, "next"));

        seen.expect("second", List.of("next"), poll(subscriber(), 1));
    }

    @Test
    void anAssignedQueueCanBeRewound() throws Exception {
        List<String> sent = sendNumbered(clients.producer(), topic, "m", 5);
        clients.awaitStored(topic, 5);
        DefaultLitePullConsumer consumer = start(new DefaultLitePullConsumer(group));
        consumer.assign(consumer.fetchMessageQueues(topic));
        seen.expect("all", sent, poll(consumer, 5));

        consumer.seek(queue(topic, 0), 3);
        seen.expect("from 3", sent.subList(3, 5), poll(consumer, 2));
        consumer.seekToBegin(queue(topic, 0));
        seen.expect("from the beginning", sent, poll(consumer, 5));
    }

    @Test
    void aSubscriberFiltersBySql() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "small", "amount", "7"));
        producer.send(message(topic, "large", "amount", "700"));
        var consumer = new DefaultLitePullConsumer(group);
        consumer.subscribe(topic, MessageSelector.bySql("amount > 100"));

        seen.expect("delivered", List.of("large"), poll(start(consumer), 1));
    }

    private DefaultLitePullConsumer subscriber() throws Exception {
        var consumer = new DefaultLitePullConsumer(group);
        consumer.subscribe(topic, "*");
        return start(consumer);
    }

    private DefaultLitePullConsumer start(DefaultLitePullConsumer consumer) throws Exception {
        consumer.setAutoCommit(false);
        return clients.start(consumer, consumer::start, consumer::shutdown);
    }

    private static List<String> poll(DefaultLitePullConsumer consumer, int count) throws Exception {
        List<String> polled = new ArrayList<>();
        Await.until(count + " messages", () -> {
            polled.addAll(bodies(consumer.poll(100)));
            return polled.size() >= count;
        });
        return polled;
    }
}
