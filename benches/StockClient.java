import java.nio.ByteBuffer;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Measures sends and lateness as an application sees them. The arguments are a name server and a topic. */
public final class StockClient {
    private static final long SECOND = 1_000_000;
    private static final long[] LEVEL_DELAYS = {0, SECOND, 5 * SECOND};
    private static final int THREADS = 64;
    private static final int ROUNDS = 3;

    private final DefaultMQProducer producer = new DefaultMQProducer("stock");
    private final String topic;
    private final AtomicLong sent = new AtomicLong();
    private final AtomicLong early = new AtomicLong();
    private final AtomicLong repeated = new AtomicLong();
    /** In microseconds, by the number of the message. */
    private final Map<Long, Long> lateness = new ConcurrentHashMap<>();

    private StockClient(String topic) {
        this.topic = topic;
    }

    public static void main(String[] arguments) throws Exception {
        var client = new StockClient(arguments[1]);
        var consumer = new DefaultMQPushConsumer(client.topic);
        consumer.setNamesrvAddr(arguments[0]);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        consumer.subscribe(client.topic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(client::receive);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        client.producer.setNamesrvAddr(arguments[0]);
        // A send that is tried again would count as repeated.
        client.producer.setSendMsgTimeout(30_000);
        try {
            client.producer.start();
            consumer.start();
            client.measure();
        } finally {
            consumer.shutdown();
            client.producer.shutdown();
        }
    }

    private void measure() throws Exception {
        flood(1, 10 * SECOND);
        awaitAll();
        double[] perSecond = new double[ROUNDS];
        double[] medians = new double[ROUNDS];
        double[] tails = new double[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            long[] late = followTimetable();
            medians[round] = late[late.length / 2] / 1000.0;
            tails[round] = late[late.length * 99 / 100] / 1000.0;
            perSecond[round] = flood(2, 3 * SECOND);
            awaitAll();
        }
        System.out.printf(Locale.ROOT,
                "{\"per_second\":%f,\"median\":%f,\"p99\":%f,"
                        + "\"sent\":%d,\"early\":%d,\"missing\":%d,\"repeated\":%d}%n",
                median(perSecond), median(medians), median(tails),
                sent.get(), early.get(), sent.get() - lateness.size(), repeated.get());
    }

    private static double median(double[] values) {
        return Arrays.stream(values).sorted().toArray()[values.length / 2];
    }

    /** Returns the lateness of each message, sorted. */
    private long[] followTimetable() throws Exception {
        long first = sent.get();
        long started = now();
        for (int number = 0; number < 3000; number++) {
            LockSupport.parkNanos(1000 * (started + number * 1000L - now()));
            send(1);
        }
        awaitAll();
        return LongStream.range(first, sent.get()).map(n -> lateness.getOrDefault(n, 0L)).sorted().toArray();
    }

    private double flood(int level, long micros) throws Exception {
        long before = sent.get();
        long started = now();
        Callable<Void> sender = () -> {
            while (now() < started + micros) {
                send(level);
            }
            return null;
        };
        var threads = Executors.newFixedThreadPool(THREADS);
        try {
            List<Callable<Void>> senders = Stream.generate(() -> sender).limit(THREADS).toList();
            for (var done : threads.invokeAll(senders)) {
                done.get();
            }
        } finally {
            threads.shutdown();
        }
        return (double) (sent.get() - before) * SECOND / (now() - started);
    }

    private void send(int level) throws Exception {
        var body = ByteBuffer.allocate(1024).putLong(sent.getAndIncrement()).putLong(now() + LEVEL_DELAYS[level]);
        var message = new Message(topic, body.array());
        message.setDelayTimeLevel(level);
        producer.send(message);
    }

    private void receive(MessageExt message) {
        long arrived = now();
        var body = ByteBuffer.wrap(message.getBody());
        long number = body.getLong();
        long due = body.getLong();
        // RocketMQ counts in whole milliseconds.
        if (arrived / 1000 < due / 1000) {
            early.incrementAndGet();
        }
        if (lateness.putIfAbsent(number, arrived - due) != null) {
            repeated.incrementAndGet();
        }
    }

    private void awaitAll() throws InterruptedException {
        long deadline = now() + 60 * SECOND;
        while (lateness.size() < sent.get() && now() < deadline) {
            Thread.sleep(20);
        }
    }

    private static long now() {
        return ChronoUnit.MICROS.between(Instant.EPOCH, Instant.now());
    }
}
