package duemq.support;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/**
 * A test that plays an application, and writes what it sees to a transcript. Scenarios run side by side on one
 * server, each with a topic of its own. The server is duemq, or RocketMQ for the differential run.
 */
@Tag("scenario")
@Execution(ExecutionMode.CONCURRENT)
public abstract class Scenario {
    /** A level that never falls due in a test. Each level below it is that many seconds. */
    protected static final int AN_HOUR = 6;
    protected static final int MOST_CHECKS = 5;
    protected static final List<String> SETTINGS = List.of(
            "messageDelayLevel=1s 2s 3s 4s 5s 1h",
            "timerMaxDelaySec=86400",
            "traceTopicEnable=true",
            "transactionTimeOut=3000",
            "transactionCheckInterval=1000",
            "transactionCheckMax=" + MOST_CHECKS);
    protected static final String ACCEPTED = "accepted";

    private static final String SERVER = System.getProperty("scenario.server", "duemq");
    private static final boolean ON_DUEMQ = SERVER.equals("duemq");

    protected final Transcript seen = new Transcript();
    protected Clients clients;
    /** Exists from the start, with one queue, so that arrivals have an order. */
    protected String topic;
    /** The group of an {@link Inbox} on that topic. */
    protected String group;

    @RegisterExtension
    private final Lifecycle lifecycle = new Lifecycle();
    private Server own;
    private Server server;

    /** For scenarios that cannot share, and so must be {@link DuemqOnly}. */
    protected Broker ownBroker() {
        return null;
    }

    /** Only for scenarios that are {@link DuemqOnly}. */
    protected final Broker broker() {
        return (Broker) server;
    }

    protected final Server server() {
        return server;
    }

    /** Asked of duemq alone: whether RocketMQ is early differs from run to run, as it rounds times down. */
    protected static void assertNotBefore(long since, Duration delay, Arrival arrival) {
        if (ON_DUEMQ) {
            assertTrue(arrival.due() >= since + delay.toMillis(), () -> "due too soon: " + arrival);
            arrival.assertNotEarly(Duration.ZERO);
        }
    }

    /** {@link #ACCEPTED}, or the broker's result code as in {@link #refused}. */
    protected static String outcome(Callable<?> request) throws Exception {
        try {
            request.call();
            return ACCEPTED;
        } catch (MQBrokerException refusal) {
            return refused(refusal.getResponseCode());
        } catch (MQClientException refusal) {
            return refused(refusal.getResponseCode());
        }
    }

    protected static String refused(int code) {
        return "refused with " + code;
    }

    /** The store makes each value once, remembers a failure to make it, and closes the server after the last test. */
    private static Server shared(ExtensionContext context) {
        ExtensionContext.Store store = context.getRoot().getStore(ExtensionContext.Namespace.GLOBAL);
        Server shared = store.getOrComputeIfAbsent(Server.class,
                key -> ON_DUEMQ ? new Broker(Endpoint.ipv4(), SETTINGS) : new RocketMq(SETTINGS), Server.class);
        store.getOrComputeIfAbsent("opened", key -> assertDoesNotThrow(() -> openAndWarmUp(shared)));
        return shared;
    }

    private static boolean openAndWarmUp(Server shared) throws Exception {
        shared.open(SERVER);
        try (var first = new Clients(shared)) {
            // RocketMQ's broker may register with its name server only 10 s after its start.
            first.awaitRoute(Broker.NAME, 1);
            // Loading classes on all sides would otherwise count against the timeouts of the first requests.
            first.producer().send(Messages.message("warm-up", "warm-up"));
            first.awaitStored("warm-up", 1);
        }
        return true;
    }

    private final class Lifecycle implements BeforeEachCallback, AfterEachCallback {
        @Override
        public void beforeEach(ExtensionContext context) throws Exception {
            String name = context.getRequiredTestMethod().getName();
            String invocation = context.getDisplayName().startsWith(name) ? "" : "-" + context.getDisplayName();
            topic = context.getRequiredTestClass().getSimpleName().replace("Test", "-") + name + invocation;
            group = topic + "-group";
            own = ownBroker();
            if (own == null) {
                server = shared(context);
            } else {
                own.open(topic);
                server = own;
            }
            clients = new Clients(server);
            clients.createTopic(topic, 1);
        }

        @Override
        public void afterEach(ExtensionContext context) throws Exception {
            try {
                if (clients != null) {
                    clients.close();
                }
            } finally {
                if (own != null) {
                    own.close();
                }
            }
            if (!context.getTags().contains(DuemqOnly.TAG)) {
                seen.save(SERVER, topic);
            }
            if (ON_DUEMQ) {
                seen.assertExpectations();
            }
        }
    }
}
