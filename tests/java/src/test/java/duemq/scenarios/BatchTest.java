package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.body;
import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;
import static duemq.support.Messages.numbered;

import duemq.support.Clients;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.time.Duration;
import java.util.List;
import java.util.function.Predicate;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageClientExt;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

class BatchTest extends Scenario {
    /** Client 5.5.0 lets no other timer into a batch, and no client lets a level in. */
    private static final String TIMER = Clients.ARE_5X ? "__STARTDELIVERTIME" : "TIMER_DELIVER_MS";

    @Test
    void entriesBecomeConsecutiveMessages() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "single"));
        List<Message> batch = numbered("entry", 3).stream()
                .map(body -> keyed(body, message(topic, body, "note", "of " + body)))
                .toList();
        batch.get(1).setTags("second");
        batch.get(1).setFlag(42);
        SendResult sent = producer.send(batch);

        List<MessageExt> stored = clients.awaitStored(topic, 4).subList(1, 4);
        seen.expect("queue offset", 1, sent.getQueueOffset());
        seen.expect("bodies", bodies(batch), bodies(stored));
        seen.expect("ids match", true,
                List.of(sent.getMsgId().split(",")).equals(stored.stream().map(MessageExt::getMsgId).toList()));
        seen.expect("offset ids match", true, List.of(sent.getOffsetMsgId().split(","))
                .equals(stored.stream().map(entry -> ((MessageClientExt) entry).getOffsetMsgId()).toList()));
        seen.describe("second entry", stored.get(1));
        seen.expect("filtered by tag", "entry-1", clients.start(new Inbox(topic, "second")).await(1).get(0).body());
    }

    @Test
    void aTimerHoldsItsEntryBack() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*").singleThreaded());
        DefaultMQProducer producer = clients.producer();
        long before = System.currentTimeMillis();
        producer.send(List.of(
                message(topic, "in an hour", TIMER, String.valueOf(before + 3_600_000)),
                message(topic, "now"),
                message(topic, "soon", TIMER, String.valueOf(before + 2_000))));

        List<String> delivered = inbox.await("soon");
        seen.expect("delivered", List.of("now", "soon"), delivered);
        assertNotBefore(before, Duration.ofSeconds(2), inbox.arrivals().get(delivered.indexOf("soon")));
    }

    @Test
    void aBadTimerRefusesTheWholeBatch() throws Exception {
        DefaultMQProducer producer = clients.producer();
        List<Message> batch = List.of(message(topic, "good"), message(topic, "bad", TIMER, "soon"));
        seen.expect("send", refused(13), outcome(() -> producer.send(batch)));
        producer.send(message(topic, "witness"));

        Inbox inbox = clients.start(new Inbox(topic, "*").singleThreaded());
        seen.expect("delivered", List.of("witness"), inbox.await("witness"));
    }

    @Test
    void oneEntryIsRetriedAlone() throws Exception {
        Predicate<MessageExt> accepts = message -> !body(message).equals("b") || message.getReconsumeTimes() > 0;
        Inbox inbox = clients.start(new Inbox(topic, "*", accepts).retryingAt(1).singleThreaded());
        clients.producer().send(List.of(message(topic, "a"), message(topic, "b"), message(topic, "c")));

        inbox.await(4);
        seen.expect("deliveries", List.of("a", "b", "b", "c"), inbox.bodies().stream().sorted().toList());
    }
}
