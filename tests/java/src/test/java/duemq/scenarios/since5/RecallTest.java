package duemq.scenarios.since5;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Broker;
import duemq.support.DuemqOnly;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.producer.RecallMessageHandle.HandleV1;
import org.junit.jupiter.api.Test;

class RecallTest extends Scenario {
    @Test
    void aRecalledTimerNeverArrives() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*").singleThreaded());
        DefaultMQProducer producer = clients.producer();
        SendResult sent = producer.send(timed("recalled", 10));
        seen.expect("answers with the id", true, sent.getMsgId().equals(recall(producer, sent)));
        seen.expect("again", ACCEPTED, outcome(() -> recall(producer, sent)));
        producer.send(timed("witness", 12));

        seen.expect("delivered", List.of("witness"), inbox.await("witness"));
    }

    @Test
    void whichSendsGetAHandle() throws Exception {
        DefaultMQProducer producer = clients.producer();
        seen.expect("timer", true, producer.send(timed("-", 3_600)).getRecallHandle() != null);
        seen.expect("level", true, producer.send(message(topic, "-", AN_HOUR)).getRecallHandle() != null);
        seen.expect("no delay", false, producer.send(message(topic, "-")).getRecallHandle() != null);
    }

    @Test
    @DuemqOnly
    void aLevelCanBeRecalledToo() throws Exception {
        DefaultMQProducer producer = clients.producer();
        SendResult sent = producer.send(message(topic, "recalled", AN_HOUR));
        assertEquals(1, broker().pending(topic));
        assertEquals(sent.getMsgId(), recall(producer, sent));
        assertEquals(0, broker().pending(topic));
        assertEquals(sent.getMsgId(), recall(producer, sent));

        SendResult released = producer.send(message(topic, "released", 1));
        assertEquals(List.of("released"), bodies(clients.awaitStored(topic, 1)));
        assertEquals(refused(604), outcome(() -> recall(producer, released)));
    }

    @Test
    void aReleasedTimerIsTooLate() throws Exception {
        DefaultMQProducer producer = clients.producer();
        SendResult sent = producer.send(timed("released", 2));
        clients.awaitStored(topic, 1);

        seen.expect("recall", refused(604), outcome(() -> recall(producer, sent)));
    }

    @Test
    void aHandleMustFitAMessage() throws Exception {
        DefaultMQProducer producer = clients.producer();
        String inAnHour = String.valueOf(System.currentTimeMillis() + 3_600_000);
        String unknown = HandleV1.buildHandle(topic, Broker.NAME, inAnHour, "NEVER-SENT");
        seen.expect("unknown message", refused(22), outcome(() -> producer.recallMessage(topic, unknown)));
        String foreign = HandleV1.buildHandle("elsewhere", Broker.NAME, inAnHour, "NEVER-SENT");
        seen.expect("another topic", refused(604), outcome(() -> producer.recallMessage(topic, foreign)));
    }

    private Message timed(String body, int seconds) {
        Message message = message(topic, body);
        message.setDelayTimeSec(seconds);
        return message;
    }

    private String recall(DefaultMQProducer producer, SendResult sent) throws Exception {
        return producer.recallMessage(topic, sent.getRecallHandle());
    }
}
