package duemq.scenarios.since49;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.body;
import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import duemq.support.Arrival;
import duemq.support.Broker;
import duemq.support.DuemqOnly;
import duemq.support.Endpoint;
import duemq.support.Inbox;
import duemq.support.Scenario;
import duemq.support.Shop;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.MessageDecoder;
import org.junit.jupiter.api.Test;

/** Client 4.5.1 cannot read a record that holds an IPv6 address. */
@DuemqOnly
// Later clients deprecate the look-ups of a producer.
@SuppressWarnings("deprecation")
class Ipv6Test extends Scenario {
    @Override
    protected Broker ownBroker() {
        Optional<Endpoint> endpoint = Endpoint.ipv6();
        assumeTrue(endpoint.isPresent(), "this host has no ::1");
        return new Broker(endpoint.get(), SETTINGS);
    }

    @Test
    void aDelayARetryAndALookUp() throws Exception {
        Inbox inbox = clients.start(new Inbox(topic, "*", message -> message.getReconsumeTimes() == 1).retryingAt(1));
        DefaultMQProducer producer = clients.producer();
        SendResult sent = producer.send(message(topic, "over IPv6", 1));

        InetAddress loopback = InetAddress.getByName("::1");
        for (Arrival arrival : inbox.await(2)) {
            assertEquals("over IPv6", arrival.body());
            assertEquals(loopback, ((InetSocketAddress) arrival.message().getBornHost()).getAddress());
            assertEquals(loopback, ((InetSocketAddress) arrival.message().getStoreHost()).getAddress());
            assertEquals(1, arrival.message().getDelayTimeLevel());
            arrival.assertNotEarly(Duration.ofSeconds(1));
        }
        assertEquals(loopback, address(sent.getOffsetMsgId()));
        assertEquals("over IPv6", body(producer.viewMessage(topic, sent.getOffsetMsgId())));
    }

    @Test
    void aTransaction() throws Exception {
        new Shop(clients, group).send(message(topic, "paid"), LocalTransactionState.COMMIT_MESSAGE);

        assertEquals(List.of("paid"), bodies(clients.awaitStored(topic, 1)));
    }

    private static InetAddress address(String offsetId) throws Exception {
        return ((InetSocketAddress) MessageDecoder.decodeMessageId(offsetId).getAddress()).getAddress();
    }
}
