package duemq.grpc;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Await;
import java.io.Closeable;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.MessageListener;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.function.Executable;

/** A test that runs on either server. It has a topic and a group of its own, and closes its clients at its end. */
abstract class Scenario {
    static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    static final String ENDPOINTS = "127.0.0.1:8081";
    /** The default of 3 s would be a timing assertion on a busy machine. */
    static final Duration REQUEST_TIMEOUT = Duration.ofSeconds(20);
    /** It has TLS, as the SDK does by default. */
    static final ClientConfiguration CONFIGURATION =
            ClientConfiguration.newBuilder().setEndpoints(ENDPOINTS).setRequestTimeout(REQUEST_TIMEOUT).build();
    static final Duration LONG_INVISIBILITY = Duration.ofMinutes(10);
    static final String ACCEPTED = "accepted";
    private static final Pattern CODE = Pattern.compile("response-code=(\\d+)");

    String topic;
    String group;
    private final List<Closeable> clients = new ArrayList<>();
    private final List<Executable> expectations = new ArrayList<>();

    @BeforeEach
    void name(TestInfo test) throws IOException {
        topic = test.getTestMethod().orElseThrow().getName();
        group = topic + "-group";
        Admin.createGroup(group, "");
    }

    @AfterEach
    void judge() throws IOException {
        for (Closeable client : clients) {
            client.close();
        }
        assertAll(expectations);
    }

    /** Notes a fact. A wrong one fails the test at its end, so that one run shows them all. */
    void expect(String fact, Object onDuemq, Object actual) throws IOException {
        String expected = Differences.expected(fact, String.valueOf(onDuemq));
        String seen = String.valueOf(actual);
        expectations.add(() -> assertEquals(expected, seen, fact));
    }

    /** Whether a request is accepted, or else who refuses it and with which code. */
    static String outcome(Executable request) {
        try {
            request.execute();
            return ACCEPTED;
        } catch (Throwable refusal) {
            Throwable root = refusal;
            while (root.getCause() != null && !(root instanceof ClientException && CODE.matcher("" + root).find())) {
                root = root.getCause();
            }
            Matcher code = CODE.matcher(root.toString());
            if (code.find()) {
                return "refused with " + code.group(1);
            }
            return root instanceof IllegalArgumentException ? "refused by the SDK" : "refused";
        }
    }

    <T extends Closeable> T closedLater(T client) {
        clients.add(client);
        return client;
    }

    /** Creates the topic with this type, and a producer for it. */
    Producer producer(String type) throws Exception {
        Admin.createTopic(topic, type);
        return closedLater(SDK.newProducerBuilder().setClientConfiguration(CONFIGURATION).setTopics(topic).build());
    }

    MessageBuilder message(String body) {
        return SDK.newMessageBuilder().setTopic(topic).setBody(body.getBytes(StandardCharsets.UTF_8));
    }

    SimpleConsumer consumer() throws ClientException {
        return consumer(group, topic, FilterExpression.SUB_ALL);
    }

    SimpleConsumer consumer(String ofGroup, String ofTopic, FilterExpression filter) throws ClientException {
        return closedLater(SDK.newSimpleConsumerBuilder()
                .setClientConfiguration(CONFIGURATION)
                .setConsumerGroup(ofGroup)
                .setSubscriptionExpressions(Map.of(ofTopic, filter))
                .setAwaitDuration(Duration.ofSeconds(5))
                .build());
    }

    void listen(MessageListener listener) throws ClientException {
        closedLater(SDK.newPushConsumerBuilder()
                .setClientConfiguration(CONFIGURATION)
                .setConsumerGroup(group)
                .setSubscriptionExpressions(Map.of(topic, FilterExpression.SUB_ALL))
                .setMessageListener(listener)
                .build());
    }

    static MessageView receiveOne(SimpleConsumer consumer, Duration invisibility) throws Exception {
        List<MessageView> messages = new ArrayList<>();
        Await.until(() -> assertTrue(messages.addAll(consumer.receive(1, invisibility)), "no message has come"));
        return messages.get(0);
    }

    /** The sorted bodies of all that comes up to the message "witness", and in one receive after it. */
    static List<String> receiveUpToWitness(SimpleConsumer consumer) throws Exception {
        List<MessageView> messages = new ArrayList<>();
        Await.until(() -> {
            messages.addAll(consumer.receive(32, LONG_INVISIBILITY));
            assertTrue(messages.stream().map(Scenario::body).anyMatch("witness"::equals), "no witness has come");
        });
        messages.addAll(consumer.receive(32, LONG_INVISIBILITY));
        return messages.stream().map(Scenario::body).sorted().toList();
    }

    static String body(MessageView message) {
        return StandardCharsets.UTF_8.decode(message.getBody()).toString();
    }

    static long in(Duration delay) {
        return System.currentTimeMillis() + delay.toMillis();
    }
}
