package duemq;

import static duemq.support.Messages.message;
import static duemq.support.Messages.numbered;
import static duemq.support.Messages.queue;
import static duemq.support.Messages.sendAsync;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Broker;
import duemq.support.Clients;
import duemq.support.Inbox;
import java.time.Duration;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.protocol.RemotingCommand;
import org.apache.rocketmq.remoting.protocol.SerializeType;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The ways to send, with headers in JSON, the client's default. */
class SendingTest {
    @RegisterExtension
    static final Broker BROKER = new Broker();
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    SerializeType encoding() {
        return SerializeType.JSON;
    }

    @BeforeEach
    void theClientUsesTheEncodingUnderTest() {
        assertEquals(encoding(), RemotingCommand.getSerializeTypeConfigInThisServer());
    }

    @Test
    void syncAsyncAndOneWaySendsArriveWhenDue() throws Exception {
        DefaultMQProducer producer = clients.producer();
        SendResult sync = producer.send(message("modes", "sync", 1));
        SendResult async = sendAsync(producer, message("modes", "async", 1)).get();
        producer.sendOneway(message("modes", "one-way", 1));
        assertEquals(SendStatus.SEND_OK, sync.getSendStatus());
        assertEquals(SendStatus.SEND_OK, async.getSendStatus());

        Inbox inbox = clients.consumer("modes");
        inbox.expect(List.of("sync", "async", "one-way"));
        inbox.arrivals().forEach(arrival -> arrival.assertNotEarly(Duration.ofSeconds(1)));
    }

    @Test
    void aMessageWithoutALevelIsQueuedWhereItsResultSays() throws Exception {
        Message sent = message("undelayed", "now", 0);
        sent.setFlag(42);
        sent.putUserProperty("note", "a \"quoted\" \\ 订单");
        SendResult result = clients.producer().send(sent);

        MessageExt got = clients.consumer("undelayed").await(1).get(0).message();
        assertEquals(result.getMsgId(), got.getMsgId());
        assertEquals(result.getMessageQueue().getQueueId(), got.getQueueId());
        assertEquals(result.getQueueOffset(), got.getQueueOffset());
        assertEquals(42, got.getFlag());
        assertEquals(sent.getUserProperty("note"), got.getUserProperty("note"));
    }

    @Test
    void oneLevelAndQueueKeepsTheOrderSent() throws Exception {
        clients.createTopic("ordered", 2);
        DefaultMQProducer producer = clients.producer();
        List<String> bodies = numbered("step", 200);
        for (String body : bodies) {
            producer.send(message("ordered", body, 1), queue("ordered", 1));
        }

        Inbox inbox = clients.start(new Inbox("ordered", "*").singleThreaded());
        inbox.await(bodies.size());
        assertEquals(bodies, inbox.bodies());
    }

    @Test
    void theVipChannelServesProducersAndConsumers() throws Exception {
        var producer = new DefaultMQProducer("vips");
        producer.setVipChannelEnabled(true);
        clients.start(producer).send(message("vip", "through the second port", 1));

        Inbox inbox = new Inbox("vip", "*");
        inbox.consumer().setVipChannelEnabled(true);
        clients.start(inbox).expect(List.of("through the second port"));
    }
}
