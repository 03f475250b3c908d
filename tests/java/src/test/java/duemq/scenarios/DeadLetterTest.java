package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.body;
import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.DuemqOnly;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

class DeadLetterTest extends Scenario {
    @Test
    void maxReconsumeTimesEndsTheRetries() throws Exception {
        Inbox inbox = new Inbox(topic, "*", message -> false).retryingAt(1);
        inbox.consumer().setMaxReconsumeTimes(2);
        clients.start(inbox);
        SendResult sent = clients.producer().send(keyed("order-42", message(topic, "poison", "customer", "Zoë")));

        MessageExt letter = awaitLetters(1).get(0);
        seen.expect("deliveries", 3, inbox.arrivals().size());
        seen.expect("keeps its id", true, sent.getMsgId().equals(letter.getMsgId()));
        seen.expect("came from", topic, letter.getProperty("RETRY_TOPIC"));
        seen.describe("letter", letter);
        var mortician = new Inbox(new DefaultMQPushConsumer(group + "-2"), "%DLQ%" + group, "*", message -> true);
        seen.expect("a push consumer reads", "poison", clients.start(mortician).await(1).get(0).body());
    }

    @Test
    void byDefaultThereAreSixteenRetries() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> false).retryingAt(1));
        clients.producer().send(message(topic, "poison"));

        inbox.await(9);
        seen.expect("reconsume times", 17, awaitLetters(1).get(0).getReconsumeTimes());
        seen.expect("deliveries", 17, inbox.arrivals().size());
    }

    @Test
    void aNegativeLevelGivesUpAtOnce() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> false).retryingAt(-1));
        clients.producer().send(message(topic, "poison", 1));

        seen.expect("letters", List.of("poison"), bodies(awaitLetters(1)));
        seen.expect("deliveries", 1, inbox.arrivals().size());
    }

    @Test
    void anOrderlyConsumerGivesUpAndGoesOn() throws Exception {
        Inbox inbox = new Inbox(topic, "*", message -> !body(message).equals("poison")).orderly();
        inbox.consumer().setMaxReconsumeTimes(2);
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "poison"));
        producer.send(message(topic, "next"));
        clients.start(inbox);

        seen.expect("letters", List.of("poison"), bodies(awaitLetters(1)));
        seen.expect("deliveries", List.of("poison", "poison", "poison", "next"), inbox.await("next"));
    }

    @Test
    @DuemqOnly
    void anOperatorReplaysOneLetterAndPurgesTheRest() throws Exception {
        var repaired = new AtomicBoolean();
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> repaired.get()).retryingAt(-1));
        DefaultMQProducer producer = clients.producer();
        String id = producer.send(message(topic, "wronged")).getMsgId();
        producer.send(message(topic, "hopeless"));
        awaitLetters(2);
        assertEquals(List.of("hopeless", "wronged"), listed());

        repaired.set(true);
        broker().run("dlq", "replay", "-g", group, id, "--yes");
        MessageExt replayed = inbox.await(3).get(2).message();
        assertEquals("wronged", body(replayed));
        assertEquals(id, replayed.getMsgId());
        assertEquals(topic, replayed.getTopic());
        assertEquals(0, replayed.getReconsumeTimes());
        assertEquals(List.of("hopeless"), listed());

        broker().run("dlq", "purge", "-g", group, "--yes");
        assertEquals(List.of(), listed());
        assertEquals(3, inbox.arrivals().size());
    }

    private List<String> listed() throws Exception {
        return broker().run("dlq", "list", "-g", group).stream()
                .map(letter -> letter.get("body").getAsString())
                .sorted()
                .toList();
    }

    private List<MessageExt> awaitLetters(int count) throws Exception {
        return clients.awaitStored("%DLQ%" + group, count);
    }
}
