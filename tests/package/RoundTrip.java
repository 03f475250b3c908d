import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.Message;

/**
 * Sends a delayed message with a stock client and receives it. The arguments are a name server and a topic.
 * It prints the broker's address from the route, and the body.
 */
public final class RoundTrip {
    private static final int DEADLINE_MILLIS = 60_000;

    private RoundTrip() {
    }

    public static void main(String[] arguments) throws Exception {
        String nameServer = arguments[0];
        String topic = arguments[1];
        var producer = new DefaultMQProducer(topic + "-sender");
        var consumer = new DefaultMQPushConsumer(topic + "-reader");
        try {
            producer.setNamesrvAddr(nameServer);
            producer.setSendMsgTimeout(DEADLINE_MILLIS);
            producer.start();
            var message = new Message(topic, "hello".getBytes(StandardCharsets.UTF_8));
            message.setDelayTimeLevel(1);
            String broker = producer.send(message).getMessageQueue().getBrokerName();
            var client = producer.getDefaultMQProducerImpl().getmQClientFactory();

            var body = new CompletableFuture<byte[]>();
            consumer.setNamesrvAddr(nameServer);
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
            consumer.subscribe(topic, "*");
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
                body.complete(messages.get(0).getBody());
                return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
            });
            consumer.start();
            var text = new String(body.get(DEADLINE_MILLIS, TimeUnit.MILLISECONDS), StandardCharsets.UTF_8);
            System.out.println(client.findBrokerAddressInPublish(broker) + " " + text);
        } finally {
            consumer.shutdown();
            producer.shutdown();
        }
    }
}
