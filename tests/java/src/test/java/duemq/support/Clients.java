package duemq.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.function.UnaryOperator;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQAdminImpl;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Makes stock clients for one test, and shuts them down after it. */
// Later clients deprecate the admin calls and the pull consumer, and 4.5.1 has nothing in their place.
@SuppressWarnings("deprecation")
public final class Clients implements AfterEachCallback, AutoCloseable {
    public static final String VERSION = System.getProperty("client.version");
    public static final boolean ARE_5X = VERSION.startsWith("5.");

    private static final int NO_SUCH_TOPIC = 17;

    private final Server server;
    private final UnaryOperator<String> spelling;
    private final List<Runnable> shutdowns = new ArrayList<>();
    private DefaultMQPullConsumer reader;

    public Clients(Server server) {
        this(server, UnaryOperator.identity());
    }

    /** {@code spelling} rewrites the name server's address. */
    public Clients(Server server, UnaryOperator<String> spelling) {
        this.server = server;
        this.spelling = spelling;
    }

    @Override
    public void afterEach(ExtensionContext context) {
        close();
    }

    @Override
    public void close() {
        // Side by side, because a 5.x client may take seconds over it.
        List<CompletableFuture<Void>> ends = shutdowns.stream()
                .map(shutdown -> CompletableFuture.runAsync(shutdown, task -> new Thread(task).start()))
                .toList();
        shutdowns.clear();
        ends.forEach(CompletableFuture::join);
    }

    public DefaultMQProducer producer() throws MQClientException {
        return start(new DefaultMQProducer("producers"));
    }

    public <T extends DefaultMQProducer> T start(T producer) throws MQClientException {
        // The default of 3 s would be a timing assertion on a busy machine.
        producer.setSendMsgTimeout(15_000);
        return start(producer, producer::start, producer::shutdown);
    }

    /** Consumes all of a topic, in the group that is named after it. */
    public Inbox consumer(String topic) throws MQClientException {
        return start(new Inbox(topic, "*"));
    }

    public Inbox start(Inbox inbox) throws MQClientException {
        start(inbox.consumer(), inbox.consumer()::start, inbox.consumer()::shutdown);
        return inbox;
    }

    /** For any kind of client: they have no interface in common. */
    public <T extends ClientConfig> T start(T client, Start start, Runnable shutdown) throws MQClientException {
        client.setNamesrvAddr(spelling.apply(server.nameServer()));
        server.adjust(client);
        // Clients of one name share routes and connections, which separate applications would not.
        client.setInstanceName(UUID.randomUUID().toString());
        shutdowns.add(shutdown);
        // Dozens of starts at once would run into the client's fixed timeouts on a small machine.
        synchronized (Clients.class) {
            start.run();
        }
        return client;
    }

    public DefaultMQPullConsumer puller(String group) throws MQClientException {
        var puller = new DefaultMQPullConsumer(group);
        return start(puller, puller::start, puller::shutdown);
    }

    /** What is behind the admin calls of every client, and unlike them is the same in all versions. */
    public MQAdminImpl admin() throws MQClientException {
        return reader().getDefaultMQPullConsumerImpl().getRebalanceImpl().getmQClientFactory().getMQAdminImpl();
    }

    public void createTopic(String topic, int queues) throws Exception {
        // The first argument is any topic whose route leads to the broker.
        admin().createTopic(Broker.NAME, topic, queues);
        awaitRoute(topic, queues);
    }

    public void awaitRoute(String topic, int queues) throws Exception {
        Await.until("the route of " + topic, () -> queues(topic).size() == queues);
    }

    /** Everything that the topic's queues hold, each in offset order, whoever has consumed it. */
    public List<MessageExt> readAll(String topic) throws Exception {
        List<MessageExt> messages = new ArrayList<>();
        for (MessageQueue queue : queues(topic)) {
            long end = reader().maxOffset(queue);
            long offset = 0;
            while (offset < end) {
                PullResult result = reader().pull(queue, "*", offset, 32);
                if (result.getPullStatus() != PullStatus.NO_NEW_MSG) {
                    assertEquals(PullStatus.FOUND, result.getPullStatus(), queue + " at " + offset);
                    messages.addAll(result.getMsgFoundList());
                }
                offset = result.getNextBeginOffset();
            }
        }
        return messages;
    }

    /** Waits until the topic exists and holds that many. */
    public List<MessageExt> awaitStored(String topic, int count) throws Exception {
        Await.until(count + " messages in " + topic, () -> readAll(topic).size() >= count);
        return readAll(topic);
    }

    /** None if the topic has no route. */
    private List<MessageQueue> queues(String topic) throws MQClientException {
        try {
            return admin().fetchSubscribeMessageQueues(topic).stream().sorted().toList();
        } catch (MQClientException failure) {
            if (failure.getCause() instanceof MQClientException cause && cause.getResponseCode() == NO_SUCH_TOPIC) {
                return List.of();
            }
            throw failure;
        }
    }

    private DefaultMQPullConsumer reader() throws MQClientException {
        if (reader == null) {
            reader = puller("readers");
        }
        return reader;
    }

    public interface Start {
        void run() throws MQClientException;
    }
}
