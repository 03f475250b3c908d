package duemq.mqadmin.support;

import static java.nio.charset.StandardCharsets.UTF_8;

import duemq.support.Broker;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** The application that mqadmin looks at: one producer, and push consumers, for the length of a test class. */
public final class Clients implements BeforeAllCallback, AfterAllCallback {
    public static final String PRODUCER_GROUP = "shop";

    private final Broker broker;
    private final List<Runnable> shutdowns = new ArrayList<>();
    private DefaultMQProducer producer;

    public Clients(Broker broker) {
        this.broker = broker;
    }

    @Override
    public void beforeAll(ExtensionContext context) throws MQClientException {
        producer = new DefaultMQProducer(PRODUCER_GROUP);
        configure(producer);
        // The default of 3 s would be a timing assertion on a busy machine.
        producer.setSendMsgTimeout(15_000);
        producer.start();
        shutdowns.add(producer::shutdown);
    }

    @Override
    public void afterAll(ExtensionContext context) throws InterruptedException {
        // A 5.x client may idle for 3 s in its shutdown.
        List<Thread> threads = shutdowns.stream().map(Thread::new).toList();
        threads.forEach(Thread::start);
        for (Thread thread : threads) {
            thread.join();
        }
    }

    public String producerId() {
        return producer.buildMQClientId();
    }

    /** Sends to queue 0, with the tag "unpaid" and the body as its key. */
    public SendResult send(String topic, String body) throws Exception {
        return send(topic, body, 0);
    }

    public SendResult send(String topic, String body, int level) throws Exception {
        var message = new Message(topic, "unpaid", body, body.getBytes(UTF_8));
        if (level > 0) {
            message.setDelayTimeLevel(level);
        }
        return producer.send(message, new MessageQueue(topic, "duemq", 0));
    }

    public Inbox consume(String group, String topic) throws MQClientException {
        return start(new Inbox(group, topic));
    }

    /** The consumer asks the broker whether to pop or to pull. This has to compile with 4.x too. */
    public Inbox consumeAsTheBrokerSays(String group, String topic) throws Exception {
        var inbox = new Inbox(group, topic);
        inbox.consumer().getClass().getMethod("setClientRebalance", boolean.class).invoke(inbox.consumer(), false);
        return start(inbox);
    }

    private Inbox start(Inbox inbox) throws MQClientException {
        configure(inbox.consumer());
        inbox.consumer().start();
        shutdowns.add(inbox.consumer()::shutdown);
        return inbox;
    }

    private void configure(ClientConfig client) {
        client.setNamesrvAddr(broker.nameServer());
        // Clients of one name share routes and connections, which separate applications would not.
        client.setInstanceName(UUID.randomUUID().toString().substring(0, 8));
    }
}
