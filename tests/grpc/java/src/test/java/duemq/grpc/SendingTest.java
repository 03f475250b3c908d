package duemq.grpc;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.TreeMap;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.StaticSessionCredentialsProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

class SendingTest extends Scenario {
    @Test
    void aMessageArrivesAsItWasSent() throws Exception {
        SendReceipt receipt = producer("NORMAL")
                .send(message("订单 42").setTag("paid").setKeys("a", "b").addProperty("colour", "红").build());
        MessageView got = receiveOne(consumer(), LONG_INVISIBILITY);
        expect("the id is the receipt's", true, got.getMessageId().equals(receipt.getMessageId()));
        expect("the topic", topic, got.getTopic());
        expect("the body", "订单 42", body(got));
        expect("the tag", "paid", got.getTag().orElseThrow());
        expect("the keys", "[a, b]", got.getKeys().stream().sorted().toList());
        expect("the properties", "{colour=红}", new TreeMap<>(got.getProperties()));
        expect("the first attempt", 1, got.getDeliveryAttempt());
        expect("a delivery time without a delay", false, got.getDeliveryTimestamp().isPresent());
    }

    @Test
    void theLargestBodyArrivesWithoutTls() throws Exception {
        Admin.createTopic(topic, "NORMAL");
        ClientConfiguration plain = ClientConfiguration.newBuilder()
                .setEndpoints(ENDPOINTS).setRequestTimeout(REQUEST_TIMEOUT).enableSsl(false).build();
        Producer producer = closedLater(SDK.newProducerBuilder().setClientConfiguration(plain).build());
        String largest = "x".repeat(4 << 20);
        expect("one byte too many", "refused", outcome(() -> producer.send(message(largest + "x").build())));
        producer.send(message(largest).build());
        expect("the largest body", true, largest.equals(body(receiveOne(consumer(), LONG_INVISIBILITY))));
    }

    @Test
    void aDelayedMessageIsNotEarly() throws Exception {
        Producer producer = producer("DELAY");
        SimpleConsumer consumer = consumer();
        long due = in(Duration.ofSeconds(8));
        producer.send(message("timeout").setDeliveryTimestamp(due).build());
        expect("a delay of a month", ACCEPTED,
                outcome(() -> producer.send(message("x").setDeliveryTimestamp(in(Duration.ofDays(30))).build())));
        expect("a normal message to a topic of delayed ones", "refused with 40014",
                outcome(() -> producer.send(message("x").build())));
        MessageView got = receiveOne(consumer, LONG_INVISIBILITY);
        expect("the delayed body", "timeout", body(got));
        expect("it shows its time", true, got.getDeliveryTimestamp().orElseThrow() >= due);
        if (System.getProperty("server") == null) {
            // Only duemq promises this.
            assertTrue(System.currentTimeMillis() >= due, "the message is early");
        }
    }

    @Test
    void badMessagesGetTheirCodes() throws Exception {
        Producer producer = producer("NORMAL");
        MessageBuilder crowded = message("x");
        for (int number = 0; number < 129; number++) {
            crowded.addProperty("p" + number, "v");
        }
        expect("a system's property", "refused with 40007",
                outcome(() -> producer.send(message("x").addProperty("DELAY", "3").build())));
        expect("a control character in a tag", "refused with 40004",
                outcome(() -> producer.send(message("x").setTag("a\u0002b").build())));
        expect("a control character in a key", "refused with 40005",
                outcome(() -> producer.send(message("x").setKeys("a\u0002b").build())));
        expect("too many properties", "refused with 43101", outcome(() -> producer.send(crowded.build())));
        expect("too large a property", "refused with 43101",
                outcome(() -> producer.send(message("x").addProperty("p", "v".repeat(17_000)).build())));
    }

    @Test
    void nothingHasToBeCreatedFirst() throws Exception {
        Producer producer = producer("");
        expect("a send to a new topic", ACCEPTED,
                outcome(() -> producer.send(message("x").setTopic(topic + "-new").build())));
        expect("a delayed message to a topic without a type", ACCEPTED,
                outcome(() -> producer.send(message("x").setDeliveryTimestamp(in(Duration.ofHours(1))).build())));
        expect("a consumer of a new group", ACCEPTED,
                outcome(() -> consumer(group + "-new", topic, FilterExpression.SUB_ALL)));
    }

    @Test
    @Tag("duemq-only")
    void anAccountNeedsItsSecret() throws Exception {
        assertEquals(ACCEPTED, outcome(() -> sendWithSecret("hush-hush")));
        assertEquals("refused with 40100", outcome(() -> sendWithSecret("a guess")));
    }

    private void sendWithSecret(String secret) throws ClientException {
        ClientConfiguration signed = ClientConfiguration.newBuilder()
                .setEndpoints("127.0.0.2:8081")
                .setRequestTimeout(REQUEST_TIMEOUT)
                .setCredentialProvider(new StaticSessionCredentialsProvider("the-shop", secret))
                .build();
        closedLater(SDK.newProducerBuilder().setClientConfiguration(signed).build()).send(message("x").build());
    }
}
