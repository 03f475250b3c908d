package duemq.scenarios;

import static duemq.support.Messages.message;

import duemq.support.Await;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.UtilAll;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Where a new group starts on a young queue. The chosen time lies between the send of a message and its release. */
class StartingPointTest extends Scenario {
    @ParameterizedTest(name = "{0}")
    @EnumSource
    void aNewGroup(ConsumeFromWhere where) throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "old"));
        clients.awaitStored(topic, 1);
        producer.send(message(topic, "released later", 3));
        // The client takes whole seconds.
        long chosen = clients.awaitStored(topic, 2).get(1).getStoreTimestamp() / 1_000 * 1_000;

        Inbox inbox = new Inbox(topic, "*").singleThreaded();
        inbox.consumer().setConsumeFromWhere(where);
        inbox.consumer().setConsumeTimestamp(UtilAll.timeMillisToHumanString3(chosen));
        clients.start(inbox);
        Await.until("the consumer to take the queue", () -> !inbox.queues().isEmpty());
        producer.send(message(topic, "new"));

        List<String> all = List.of("old", "released later", "new");
        seen.expect("delivered", all.subList(where == ConsumeFromWhere.CONSUME_FROM_TIMESTAMP ? 1 : 0, 3),
                inbox.await("new"));
    }

    @Test
    void aStoredOffsetOutranksTheChoice() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "consumed"));
        Inbox first = clients.consumer(topic);
        first.await(1);
        first.leave();
        producer.send(message(topic, "missed"));

        Inbox second = new Inbox(topic, "*").singleThreaded();
        second.consumer().setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_TIMESTAMP);
        second.consumer().setConsumeTimestamp("20990101000000");
        seen.expect("delivered", List.of("missed"), clients.start(second).await("missed"));
    }
}
