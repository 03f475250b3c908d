import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.exception.RemotingException;

/**
 * A shop that sends and consumes delayed messages, in a group named after its topic.
 * The arguments are name servers, the topic, and the milliseconds between two refreshes of routes.
 * Each line of input gets a line of JSON, and the line "stop" ends the sends.
 */
public final class Traffic {
    private final DefaultMQProducer producer = new DefaultMQProducer("shop");
    private final String topic;
    private final Set<Long> acknowledged = ConcurrentHashMap.newKeySet();
    private final Set<Long> arrived = ConcurrentHashMap.newKeySet();
    private final Map<String, Long> byBroker = new ConcurrentHashMap<>();
    private final AtomicLong failed = new AtomicLong();
    private final AtomicLong early = new AtomicLong();
    private volatile boolean stopped;

    private Traffic(String topic) {
        this.topic = topic;
    }

    public static void main(String[] arguments) throws Exception {
        // The client's threads would keep the JVM alive, and the test waiting.
        Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            System.exit(1);
        });
        var traffic = new Traffic(arguments[1]);
        var consumer = new DefaultMQPushConsumer(traffic.topic);
        consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_LAST_OFFSET);
        consumer.subscribe(traffic.topic, "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(traffic::receive);
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        for (var client : List.of(consumer, traffic.producer)) {
            client.setNamesrvAddr(arguments[0]);
            client.setPollNameServerInterval(Integer.parseInt(arguments[2]));
            client.setPersistConsumerOffsetInterval(500);
        }
        traffic.producer.start();
        consumer.start();
        var sender = new Thread(traffic::send);
        sender.start();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            if (line.equals("stop")) {
                traffic.stopped = true;
                sender.join();
            }
            System.out.println(traffic.report());
        }
        System.exit(0);
    }

    private void send() {
        for (long number = 0; !stopped; number++) {
            int level = 1 + (int) (number % 2);
            var body = ByteBuffer.allocate(16).putLong(number).putLong(System.currentTimeMillis() + 1000L * level);
            var message = new Message(topic, body.array());
            message.setDelayTimeLevel(level);
            try {
                Thread.sleep(3);
                producer.send(message);
                acknowledged.add(number);
            } catch (MQClientException | RemotingException | MQBrokerException | InterruptedException failure) {
                if (failed.getAndIncrement() == 0) {
                    failure.printStackTrace();
                }
            }
        }
    }

    private void receive(MessageExt message) {
        var body = ByteBuffer.wrap(message.getBody());
        arrived.add(body.getLong());
        if (System.currentTimeMillis() < body.getLong()) {
            early.incrementAndGet();
        }
        byBroker.merge(message.getBrokerName(), 1L, Long::sum);
    }

    private String report() {
        long missing = acknowledged.stream().filter(number -> !arrived.contains(number)).count();
        String brokers = byBroker.entrySet().stream()
                .map(entry -> "\"" + entry.getKey() + "\":" + entry.getValue())
                .collect(Collectors.joining(","));
        return "{\"failed\":" + failed + ",\"early\":" + early + ",\"missing\":" + missing
                + ",\"from\":{" + brokers + "}}";
    }
}
