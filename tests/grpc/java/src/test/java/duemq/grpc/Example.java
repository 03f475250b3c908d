package duemq.grpc;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.ClientServiceProvider;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.PushConsumer;
import org.apache.rocketmq.client.apis.producer.Producer;

/** The example in the docs. */
final class Example {
    // docs: begin
    static final ClientServiceProvider SDK = ClientServiceProvider.loadService();
    static final ClientConfiguration DUEMQ = ClientConfiguration.newBuilder()
            .setEndpoints("127.0.0.1:8081")
            .setRequestTimeout(Duration.ofSeconds(20))
            .build();

    static void sendTimeout(String order, Instant due) throws ClientException, IOException {
        try (Producer producer = SDK.newProducerBuilder().setClientConfiguration(DUEMQ).build()) {
            producer.send(SDK.newMessageBuilder()
                    .setTopic("order-timeouts")
                    .setKeys(order)
                    .setBody("close it".getBytes(StandardCharsets.UTF_8))
                    .setDeliveryTimestamp(due.toEpochMilli())
                    .build());
        }
    }

    static PushConsumer consumeTimeouts(Consumer<String> closeIfUnpaid) throws ClientException {
        return SDK.newPushConsumerBuilder()
                .setClientConfiguration(DUEMQ)
                .setConsumerGroup("closers")
                .setSubscriptionExpressions(Map.of("order-timeouts", FilterExpression.SUB_ALL))
                .setMessageListener(timeout -> {
                    timeout.getKeys().forEach(closeIfUnpaid);
                    return ConsumeResult.SUCCESS;
                })
                .build();
    }
    // docs: end

    private Example() {
    }
}
