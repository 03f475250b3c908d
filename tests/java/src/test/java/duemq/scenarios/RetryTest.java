package duemq.scenarios;

import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Arrival;
import duemq.support.Await;
import duemq.support.Clients;
import duemq.support.DuemqOnly;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.time.Duration;
import java.util.List;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

class RetryTest extends Scenario {
    @Test
    void retriesClimbTheLevelsFromThree() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> message.getReconsumeTimes() == 2));
        Message message = keyed("order-42", message(topic, "third time lucky", "customer", "Zoë"));
        message.setTags("unpaid");
        message.setFlag(42);
        SendResult sent = clients.producer().send(message);

        List<Arrival> arrivals = inbox.await(3);
        for (int attempt = 1; attempt < 3; attempt++) {
            String label = "retry " + attempt;
            MessageExt retry = arrivals.get(attempt).message();
            assertNotBefore(arrivals.get(attempt - 1).millis(), Duration.ofSeconds(2 + attempt), arrivals.get(attempt));
            seen.expect(label + " counts", attempt, retry.getReconsumeTimes());
            seen.expect(label + " has level", 2 + attempt, retry.getDelayTimeLevel());
            seen.expect(label + " keeps its id", true, sent.getMsgId().equals(retry.getMsgId()));
            // A copy that the client sent itself, for want of request 36, would be born anew.
            seen.expect(label + " keeps its born time", true,
                    retry.getBornTimestamp() == arrivals.get(0).message().getBornTimestamp());
            seen.expect(label + " names its origin", true,
                    sent.getOffsetMsgId().equals(retry.getProperty("ORIGIN_MESSAGE_ID")));
            seen.describe(label, retry);
        }
    }

    @Test
    void theConsumersOwnLevelReplacesTheMessagesLevel() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> message.getReconsumeTimes() == 2).retryingAt(2));
        clients.producer().send(message(topic, "delayed", 1));

        List<Arrival> arrivals = inbox.await(3);
        seen.expect("levels", List.of(1, 2, 2), arrivals.stream().map(it -> it.message().getDelayTimeLevel()).toList());
        assertNotBefore(arrivals.get(1).millis(), Duration.ofSeconds(2), arrivals.get(2));
    }

    @Test
    void aTimerDoesNotDelayItsRetry() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> message.getReconsumeTimes() == 1));
        clients.producer().send(message(topic, "timed", "TIMER_DELAY_MS", "100"));

        List<Arrival> arrivals = inbox.await(2);
        seen.expect("level", 3, arrivals.get(1).message().getDelayTimeLevel());
        assertNotBefore(arrivals.get(0).millis(), Duration.ofSeconds(3), arrivals.get(1));
    }

    @Test
    void onlyTheFailingGroupGetsTheRetry() throws Exception {
        Inbox content = clients.start(new Inbox(new DefaultMQPushConsumer(group + "-2"), topic, "*", message -> true));
        Inbox failing = clients.start(new Inbox(topic, "*", message -> message.getReconsumeTimes() == 1).retryingAt(1));
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "once"));
        failing.await(2);
        content.await(1);
        producer.send(message(topic, "witness"));

        seen.expect("the other group", List.of("once", "witness"), content.await("witness"));
    }

    /** A client of RocketMQ finds its retry topic only at a later rebalance, 20 s or more after its start. */
    @Test
    @DuemqOnly
    void theFirstRetryOfANewGroupIsOnTime() throws Exception {
        clients.producer().send(message(topic, "first"));
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> message.getReconsumeTimes() == 1).retryingAt(1));

        inbox.await(2, Duration.ofSeconds(15)).get(1).assertNotEarly(Duration.ofSeconds(1));
    }

    /** Beyond 120 bytes, which is all that client 5.5.0 allows, the retry topic's name does not fit a record. */
    @Test
    @DuemqOnly
    void theLongestGroupHasRetriesAndDeadLetters() throws Exception {
        String longest = "g".repeat(Clients.ARE_5X ? 120 : 255);
        Inbox inbox = new Inbox(new DefaultMQPushConsumer(longest), topic, "*", message -> false).retryingAt(1);
        inbox.consumer().setMaxReconsumeTimes(2);
        clients.start(inbox);
        clients.producer().send(message(topic, "poison"));

        List<MessageExt> attempts = inbox.await(3).stream().map(Arrival::message).toList();
        assertEquals(List.of(topic, topic, topic), attempts.stream().map(MessageExt::getTopic).toList());
        assertEquals(List.of(0, 1, 2), attempts.stream().map(MessageExt::getReconsumeTimes).toList());
        assertEquals(1, attempts.get(2).getDelayTimeLevel(), "it did not go through the broker");
        Await.until("the dead letter", () -> broker().run("dlq", "list", "-g", longest).size() == 1);
    }
}
