package duemq.scenarios.since5;

import static duemq.scenarios.since5.Pop.handleOf;
import static duemq.support.Messages.bodies;
import static duemq.support.Messages.body;
import static duemq.support.Messages.message;
import static duemq.support.Messages.sendNumbered;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Arrival;
import duemq.support.Await;
import duemq.support.DuemqOnly;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.lang.reflect.Field;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.rocketmq.client.consumer.AckStatus;
import org.apache.rocketmq.client.impl.consumer.DefaultMQPushConsumerImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

// Only a deprecated getter shows how a consumer consumes.
@SuppressWarnings("deprecation")
class PopTest extends Scenario {
    private static final long LONG_MILLIS = 600_000;

    private DefaultMQProducer producer;
    private Pop pop;

    @BeforeEach
    void connect() throws Exception {
        producer = clients.producer();
        pop = new Pop(producer, topic, group);
    }

    @Test
    void consumersShareOneQueue() throws Exception {
        pop.setMode(MessageRequestMode.POP);
        Inbox first = awaitPopping(clients.start(askingTheBroker(message -> true)));
        Inbox second = awaitPopping(clients.start(askingTheBroker(message -> true)));
        List<String> sent = new ArrayList<>(sendNumbered(producer, topic, "now", 40));
        producer.send(message(topic, "delayed", 1));
        sent.add("delayed");

        Await.until("all messages", () -> first.bodies().size() + second.bodies().size() >= sent.size());
        List<String> arrived = Stream.concat(first.bodies().stream(), second.bodies().stream()).sorted().toList();
        seen.expect("each arrives once", sent.stream().sorted().toList(), arrived);
    }

    @Test
    void whatIsNotAcknowledgedReturns() throws Exception {
        sendNumbered(producer, topic, "m", 4);
        List<MessageExt> popped = popUntil(4);
        seen.expect("popped", List.of("m-0", "m-1", "m-2", "m-3"), bodies(popped));
        seen.expect("batch", AckStatus.OK, pop.acknowledgeAll(List.of(popped.get(0), popped.get(2))).getStatus());
        String extended = pop.changeInvisibility(handleOf(popped.get(1)), LONG_MILLIS).getExtraInfo();
        seen.expect("extended", AckStatus.OK, pop.acknowledge(extended).getStatus());
        seen.expect("returned", AckStatus.OK, pop.changeInvisibility(handleOf(popped.get(3)), 1000).getStatus());

        MessageExt again = popUntil(1).get(0);
        seen.expect("again", "m-3", body(again));
        seen.expect("reconsume times", 1, again.getReconsumeTimes());
        seen.expect("stale handle", AckStatus.NO_EXIST, pop.acknowledge(handleOf(popped.get(3))).getStatus());
        seen.expect("new handle", AckStatus.OK, pop.acknowledge(handleOf(again)).getStatus());
        seen.expect("left", List.of(), bodies(pop.pop(1, LONG_MILLIS)));
    }

    /** Left to itself, the client acknowledges the old one when it has failed it for the last time. */
    @Test
    @DuemqOnly
    void youngAndOldMessagesEndAsDeadLetters() throws Exception {
        pop.setMode(MessageRequestMode.POP);
        Inbox inbox = askingTheBroker(message -> false);
        inbox.consumer().setMaxReconsumeTimes(2);
        // The client's first two pauses would take 40 s, and it has no setting for them.
        Field pauses = DefaultMQPushConsumerImpl.class.getDeclaredField("popDelayLevel");
        pauses.setAccessible(true);
        Arrays.fill((int[]) pauses.get(implementationOf(inbox)), 0, 2, 1);
        awaitPopping(clients.start(inbox));
        producer.send(message(topic, "young"));
        pop.sendBornAt(System.currentTimeMillis() - Duration.ofDays(1).toMillis(), "old");

        List<String> letters = bodies(clients.awaitStored("%DLQ%" + group, 2));
        assertEquals(Set.of("young", "old"), Set.copyOf(letters));
        assertEquals(List.of(0, 1, 2), reconsumeTimes(inbox, "young"));
        assertEquals(List.of(0, 1, 1), reconsumeTimes(inbox, "old"));
    }

    @Test
    @DuemqOnly
    void aRunningGroupMovesToPopAndBackAndLosesNothing() throws Exception {
        Inbox inbox = clients.start(askingTheBroker(message -> true));
        List<String> sent = new ArrayList<>(sendNumbered(producer, topic, "pulled", 10));
        inbox.await(sent.size());

        pop.setMode(MessageRequestMode.POP);
        awaitPopping(inbox);
        sent.addAll(sendNumbered(producer, topic, "popped", 10));
        Await.until("what is popped", () -> inbox.bodies().containsAll(sent));
        Await.until("its acknowledgements", () -> lag() == 0);

        pop.setMode(MessageRequestMode.PULL);
        Await.until("pulling", () -> inbox.queues().equals(Set.of(0)));
        sent.addAll(sendNumbered(producer, topic, "pulled again", 10));
        Await.until("the rest", () -> inbox.bodies().containsAll(sent));
        assertEquals(10, inbox.bodies().stream().filter(body -> body.startsWith("popped")).count());
    }

    private Inbox askingTheBroker(Predicate<MessageExt> accepts) throws Exception {
        var inbox = new Inbox(topic, "*", accepts);
        inbox.consumer().setClientRebalance(false);
        return inbox;
    }

    private static DefaultMQPushConsumerImpl implementationOf(Inbox inbox) {
        return inbox.consumer().getDefaultMQPushConsumerImpl();
    }

    private static Inbox awaitPopping(Inbox inbox) throws Exception {
        Await.until("popping", () -> !implementationOf(inbox).getRebalanceImpl().getPopProcessQueueTable().isEmpty());
        return inbox;
    }

    private List<MessageExt> popUntil(int count) throws Exception {
        List<MessageExt> popped = new ArrayList<>();
        Await.until(count + " messages to pop", () -> {
            popped.addAll(pop.pop(count - popped.size(), LONG_MILLIS));
            return popped.size() == count;
        });
        return popped;
    }

    private static List<Integer> reconsumeTimes(Inbox inbox, String body) {
        Stream<Arrival> arrivals = inbox.arrivals().stream().filter(arrival -> arrival.body().equals(body));
        return arrivals.map(arrival -> arrival.message().getReconsumeTimes()).toList();
    }

    private long lag() throws Exception {
        return broker().run("group", "lag", "-g", group).stream().mapToLong(row -> row.get("lag").getAsLong()).sum();
    }
}
