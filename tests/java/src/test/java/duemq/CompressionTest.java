package duemq;

import static duemq.support.Messages.message;
import static duemq.support.Messages.numbered;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Arrival;
import duemq.support.Broker;
import duemq.support.Clients;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledIfSystemProperty;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The client compresses bodies over 4 KiB, and names the method in the message's flags. */
class CompressionTest {
    private static final String METHOD_PROPERTY = "rocketmq.message.compressType";
    private static final String BODY = String.join(" ", numbered("item", 5_000));

    @RegisterExtension
    static final Broker BROKER = new Broker();
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    @AfterEach
    void forgetTheMethod() {
        System.clearProperty(METHOD_PROPERTY);
    }

    @Test
    void zlibIsReadByTheClientAndByDuemqConsume() throws Exception {
        roundTrip("zlib");
    }

    @ParameterizedTest
    @CsvSource({"LZ4, 1", "ZSTD, 2"})
    @DisabledIfSystemProperty(named = "client.version", matches = "4\\.5\\..*", disabledReason = "it has only zlib")
    void newerMethodsAreReadByTheClientAndByDuemqConsume(String method, int number) throws Exception {
        System.setProperty(METHOD_PROPERTY, method);
        assertEquals(number, roundTrip(method).getSysFlag() >> 8 & 7);
    }

    private MessageExt roundTrip(String topic) throws Exception {
        clients.producer().send(message(topic, BODY, 1));

        Arrival arrival = clients.consumer(topic).await(1).get(0);
        assertEquals(BODY, arrival.body());
        assertTrue(arrival.message().getStoreSize() < BODY.length(), "it was not compressed");
        assertEquals(BODY, BROKER.run("consume", "-t", topic, "--count", "1").get(0).get("body").getAsString());
        return arrival.message();
    }
}
