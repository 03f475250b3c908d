import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;

/** Sends with a stock client until its input ends, and prints how many. It fails if any send does. */
public final class Shop {
    private static final int THREADS = 4;
    private static final int MOST_SENDS_PER_THREAD = 100_000;
    /** On a busy machine, loading the client's classes can take longer than its default of 3 s. */
    private static final int SEND_TIMEOUT_MILLIS = 60_000;

    private Shop() {
    }

    public static void main(String[] arguments) throws Exception {
        var producer = new DefaultMQProducer("shop");
        producer.setNamesrvAddr("127.0.0.1:9876");
        producer.setSendMsgTimeout(SEND_TIMEOUT_MILLIS);
        producer.start();
        var stopped = new AtomicBoolean();
        Callable<Integer> sender = () -> {
            int sent = 0;
            while (sent < MOST_SENDS_PER_THREAD && !stopped.get()) {
                var message = new Message("load", "close order".getBytes(StandardCharsets.UTF_8));
                message.setDelayTimeLevel(1);
                producer.send(message);
                sent++;
                Thread.sleep(1);
            }
            return sent;
        };
        var threads = Executors.newFixedThreadPool(THREADS);
        try {
            List<Future<Integer>> senders = Stream.generate(() -> threads.submit(sender)).limit(THREADS).toList();
            System.in.readAllBytes();
            stopped.set(true);
            int sent = 0;
            for (Future<Integer> done : senders) {
                sent += done.get();
            }
            System.out.println(sent);
        } finally {
            threads.shutdown();
            producer.shutdown();
        }
    }
}
