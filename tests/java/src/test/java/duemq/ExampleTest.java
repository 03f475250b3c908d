package duemq;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Await;
import duemq.support.Broker;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Runs the example of the docs, which is the text between the marks. */
class ExampleTest {
    /** The default table's level 16 is 30 minutes. */
    @RegisterExtension
    static final Broker BROKER = new Broker("messageDelayLevel=" + "1s ".repeat(16).trim());

    private final CompletableFuture<String> closed = new CompletableFuture<>();

    @Test
    void anUnpaidOrderIsClosed() throws Exception {
        String nameServer = BROKER.nameServer();

        // example begins
        DefaultMQProducer producer = new DefaultMQProducer("shop");
        producer.setNamesrvAddr(nameServer);
        producer.start();

        Message timeout = new Message("order-timeouts", "unpaid", "order-42", "close order 42".getBytes());
        timeout.setDelayTimeLevel(16); // 30 minutes
        producer.send(timeout);

        DefaultMQPushConsumer consumer = new DefaultMQPushConsumer("order-closers");
        consumer.setNamesrvAddr(nameServer);
        consumer.subscribe("order-timeouts", "unpaid");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            messages.forEach(message -> closeIfUnpaid(message.getKeys()));
            return ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        consumer.start();
        // example ends

        try {
            assertEquals("order-42", closed.get(Await.GENEROUS.toSeconds(), TimeUnit.SECONDS));
        } finally {
            consumer.shutdown();
            producer.shutdown();
        }
    }

    private void closeIfUnpaid(String order) {
        closed.complete(order);
    }
}
