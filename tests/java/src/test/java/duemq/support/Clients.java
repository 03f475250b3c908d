package duemq.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.UUID;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Makes stock clients for one test, and shuts them down after it. */
// Later 4.x clients deprecate the admin calls and the pull consumer, and 4.5.1 has nothing in their place.
@SuppressWarnings("deprecation")
public final class Clients implements AfterEachCallback {
    private final Broker broker;
    private final Deque<Runnable> shutdowns = new ArrayDeque<>();

    public Clients(Broker broker) {
        this.broker = broker;
    }

    @Override
    public void afterEach(ExtensionContext context) {
        while (!shutdowns.isEmpty()) {
            shutdowns.pop().run();
        }
    }

    public DefaultMQProducer producer() throws MQClientException {
        return start(new DefaultMQProducer("producers"));
    }

    public DefaultMQProducer start(DefaultMQProducer producer) throws MQClientException {
        configure(producer);
        // The default of 3 s would be a timing assertion on a busy machine.
        producer.setSendMsgTimeout(15_000);
        producer.start();
        shutdowns.push(producer::shutdown);
        return producer;
    }

    /** Consumes all of a topic, in the group that is named after it. */
    public Inbox consumer(String topic) throws MQClientException {
        return start(new Inbox(topic, "*"));
    }

    public Inbox start(Inbox inbox) throws MQClientException {
        configure(inbox.consumer());
        inbox.consumer().start();
        shutdowns.push(inbox.consumer()::shutdown);
        return inbox;
    }

    public void createTopic(String topic, int queues) throws MQClientException {
        // The first argument is any topic whose route leads to the broker.
        producer().createTopic(Broker.NAME, topic, queues);
    }

    /** Everything that the topic's queues hold, each in offset order, whoever has consumed it. */
    public List<MessageExt> readAll(String topic) throws Exception {
        var reader = new DefaultMQPullConsumer("readers");
        configure(reader);
        reader.start();
        shutdowns.push(reader::shutdown);
        List<MessageExt> messages = new ArrayList<>();
        for (MessageQueue queue : reader.fetchSubscribeMessageQueues(topic)) {
            long end = reader.maxOffset(queue);
            long offset = 0;
            while (offset < end) {
                PullResult result = reader.pull(queue, "*", offset, 32);
                if (result.getPullStatus() != PullStatus.NO_NEW_MSG) {
                    assertEquals(PullStatus.FOUND, result.getPullStatus(), queue + " at " + offset);
                    messages.addAll(result.getMsgFoundList());
                }
                offset = result.getNextBeginOffset();
            }
        }
        return messages;
    }

    private void configure(ClientConfig client) {
        client.setNamesrvAddr(broker.nameServer());
        // Clients of one name share routes and connections, which separate applications would not.
        client.setInstanceName(UUID.randomUUID().toString());
    }
}
