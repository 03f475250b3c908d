package duemq.support;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.function.Executable;

/** What the application saw in one scenario, as labelled facts that are the same in every run. */
public final class Transcript {
    /** Of these only the presence is noted: they hold times, ids, or how far the queue had got. */
    private static final Set<String> VOLATILE_PROPERTIES = Set.of(
            "UNIQ_KEY", "ORIGIN_MESSAGE_ID", "CONSUME_START_TIME", "MAX_OFFSET", "DUEMQ_DUE_MS", "TIMER_DELIVER_MS",
            "TIMER_OUT_MS", "TIMER_ENQUEUE_MS", "TIMER_DEQUEUE_MS", "__transactionId__", "CORRELATION_ID",
            "REPLY_TO_CLIENT", "TTL", "PUSH_REPLY_TIME", "ARRIVE_TIME", "TRANSACTION_CHECK_TIMES");
    private static final String SEPARATOR = "\t";

    private final Map<String, String> facts = new LinkedHashMap<>();
    private final List<Executable> expectations = new ArrayList<>();

    /** Where the transcripts of {@code duemq} or {@code rocketmq} are. */
    public static Path directory(String server) {
        return Path.of(System.getProperty("duemq.output"), "transcripts", server);
    }

    /** The facts of all of a server's scenarios, each under "scenario: label". */
    public static Map<String, String> readAll(String server) throws IOException {
        Map<String, String> all = new TreeMap<>();
        try (Stream<Path> files = Files.list(directory(server))) {
            for (Path file : files.toList()) {
                for (String line : Files.readAllLines(file)) {
                    String[] fact = line.split(SEPARATOR, 2);
                    all.put(file.getFileName() + ": " + fact[0], fact[1]);
                }
            }
        }
        return all;
    }

    /** Notes a fact, which duemq must get right. RocketMQ's is only compared with duemq's. */
    public void expect(String label, Object expected, Object actual) {
        note(label, actual);
        String seen = facts.get(label);
        expectations.add(() -> assertEquals(String.valueOf(expected), seen, label));
    }

    /** Notes what a listener can read from a message, for the comparison alone. */
    public void describe(String label, MessageExt message) {
        note(label + ", topic", message.getTopic());
        note(label + ", queue", message.getQueueId());
        note(label + ", queue offset", message.getQueueOffset());
        note(label + ", body", Messages.body(message));
        note(label + ", flag", message.getFlag());
        note(label + ", system flag", message.getSysFlag());
        note(label + ", reconsume times", message.getReconsumeTimes());
        describeProperties(label, message);
    }

    public void describeProperties(String label, Message message) {
        new TreeMap<>(message.getProperties()).forEach((name, value) ->
                note(label + ", property " + name, VOLATILE_PROPERTIES.contains(name) ? "present" : value));
    }

    void assertExpectations() {
        assertAll(expectations);
    }

    void save(String server, String scenario) throws IOException {
        Files.write(
                Files.createDirectories(directory(server)).resolve(scenario),
                facts.entrySet().stream().map(fact -> fact.getKey() + SEPARATOR + fact.getValue()).toList());
    }

    private void note(String label, Object actual) {
        assertNull(facts.put(label, String.valueOf(actual)), "the label is used twice: " + label);
    }
}
