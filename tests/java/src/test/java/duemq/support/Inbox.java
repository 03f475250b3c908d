package duemq.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.consumer.store.OffsetStore;
import org.apache.rocketmq.client.consumer.store.ReadOffsetType;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;

/** A push consumer that keeps what it gets. Inboxes of one topic are members of one group. */
// Only deprecated getters show a consumer's queues and offsets.
@SuppressWarnings("deprecation")
public final class Inbox {
    private final String topic;
    private final DefaultMQPushConsumer consumer;
    private final Predicate<MessageExt> accepts;
    private final Queue<Arrival> arrivals = new ConcurrentLinkedQueue<>();
    private int retryLevel;

    public Inbox(String topic, String tags) throws MQClientException {
        this(topic, tags, message -> true);
    }

    /** A message that {@code accepts} turns down is answered with RECONSUME_LATER. */
    public Inbox(String topic, String tags, Predicate<MessageExt> accepts) throws MQClientException {
        this(new DefaultMQPushConsumer(topic + "-group"), topic, tags, accepts);
    }

    public Inbox(DefaultMQPushConsumer consumer, String topic, String tags, Predicate<MessageExt> accepts)
            throws MQClientException {
        this.topic = topic;
        this.consumer = consumer;
        this.accepts = accepts;
        consumer.subscribe(topic, tags);
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            context.setDelayLevelWhenNextConsume(retryLevel);
            return take(messages)
                    ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS
                    : ConsumeConcurrentlyStatus.RECONSUME_LATER;
        });
    }

    /** At 0 the broker chooses, and below 0 it gives up. */
    public Inbox retryingAt(int level) {
        retryLevel = level;
        return this;
    }

    /** Several listener threads would shuffle what the broker hands over in order. */
    public Inbox singleThreaded() {
        consumer.setConsumeThreadMin(1);
        consumer.setConsumeThreadMax(1);
        return this;
    }

    /** It then locks its queues, and a message that it turns down holds up those behind it. */
    public Inbox orderly() {
        consumer.setSuspendCurrentQueueTimeMillis(100);
        consumer.registerMessageListener((MessageListenerOrderly) (messages, context) ->
                take(messages) ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        return this;
    }

    public DefaultMQPushConsumer consumer() {
        return consumer;
    }

    public List<Arrival> arrivals() {
        return List.copyOf(arrivals);
    }

    public List<String> bodies() {
        return arrivals.stream().map(Arrival::body).toList();
    }

    public List<Arrival> await(int count) throws Exception {
        return await(count, Await.GENEROUS);
    }

    public List<Arrival> await(int count, Duration patience) throws Exception {
        Await.until(count + " messages on " + topic, patience, () -> arrivals.size() >= count);
        return arrivals();
    }

    /** Returns all bodies so far. */
    public List<String> await(String body) throws Exception {
        Await.until(body + " on " + topic, () -> bodies().contains(body));
        return bodies();
    }

    /** Waits for these bodies, in any order, and fails on a repeat or a stranger among them. */
    public void expect(List<String> bodies) throws Exception {
        await(bodies.size());
        assertEquals(bodies.stream().sorted().toList(), bodies().stream().sorted().toList());
    }

    /** The ids of the topic's queues that this member has been assigned. */
    public Set<Integer> queues() {
        return consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable().keySet().stream()
                .filter(queue -> queue.getTopic().equals(topic))
                .map(MessageQueue::getQueueId)
                .collect(Collectors.toSet());
    }

    /** The client advances its offset after the listener returns, and a shutdown does not wait for that. */
    public void leave() throws Exception {
        OffsetStore offsets = consumer.getDefaultMQPushConsumerImpl().getOffsetStore();
        Await.until("the client to note its offsets", () -> arrivals.stream().map(Arrival::message).allMatch(message ->
                offsets.readOffset(Messages.queue(topic, message.getQueueId()), ReadOffsetType.READ_FROM_MEMORY)
                        > message.getQueueOffset()));
        consumer.shutdown();
    }

    private boolean take(List<MessageExt> messages) {
        messages.forEach(message -> arrivals.add(new Arrival(message, System.currentTimeMillis())));
        return messages.stream().allMatch(accepts);
    }
}
