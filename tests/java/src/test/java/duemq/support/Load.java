package duemq.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.remoting.exception.RemotingException;

/** Threads that send synchronously, at levels 0 and 1 in turn, and note how each send ended. */
public final class Load implements AutoCloseable {
    private static final int THREADS = 4;
    /** Bounds the store when a test hangs. */
    private static final int MOST_SENDS_PER_THREAD = 50_000;

    private final Set<String> acknowledged = ConcurrentHashMap.newKeySet();
    private final Queue<Exception> failures = new ConcurrentLinkedQueue<>();
    private final List<CompletableFuture<Void>> senders = new ArrayList<>();
    private volatile boolean stopped;

    public Load(DefaultMQProducer producer, String topic) {
        for (String name : Messages.numbered("sender", THREADS)) {
            senders.add(CompletableFuture.runAsync(
                    () -> send(producer, topic, name), task -> new Thread(task, name).start()));
        }
    }

    /** The msgIds. */
    public Set<String> acknowledged() {
        return Set.copyOf(acknowledged);
    }

    public List<Exception> failures() {
        return List.copyOf(failures);
    }

    public void awaitProgress() throws Exception {
        int goal = acknowledged.size() + 200;
        Await.until("sends to succeed", () -> acknowledged.size() >= goal);
    }

    @Override
    public void close() {
        stopped = true;
        senders.forEach(CompletableFuture::join);
    }

    private void send(DefaultMQProducer producer, String topic, String name) {
        for (int number = 0; number < MOST_SENDS_PER_THREAD && !stopped; number++) {
            try {
                SendResult result = producer.send(Messages.message(topic, name + "-" + number, number % 2));
                assertEquals(SendStatus.SEND_OK, result.getSendStatus());
                acknowledged.add(result.getMsgId());
            } catch (MQClientException | MQBrokerException | RemotingException | InterruptedException failure) {
                failures.add(failure);
            }
        }
    }
}
