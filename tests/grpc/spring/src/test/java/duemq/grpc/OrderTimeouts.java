package duemq.grpc;

import java.nio.charset.StandardCharsets;
import java.time.Duration;
import org.apache.rocketmq.client.annotation.RocketMQMessageListener;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.core.RocketMQClientTemplate;
import org.apache.rocketmq.client.core.RocketMQListener;
import org.springframework.stereotype.Service;

// docs: begin
// application.properties has rocketmq.producer.endpoints=127.0.0.1:8081, and rocketmq.push-consumer.endpoints too.
@Service
@RocketMQMessageListener(topic = "order-timeouts", consumerGroup = "closers", tag = "*", requestTimeout = 20)
public class OrderTimeouts implements RocketMQListener {
    private final RocketMQClientTemplate rocketMq;
    private final Orders orders;

    OrderTimeouts(RocketMQClientTemplate rocketMq, Orders orders) {
        this.rocketMq = rocketMq;
        this.orders = orders;
    }

    public void start(String order, Duration timeout) {
        rocketMq.syncSendDelayMessage("order-timeouts", order, timeout);
    }

    @Override
    public ConsumeResult consume(MessageView timeout) {
        orders.closeIfUnpaid(StandardCharsets.UTF_8.decode(timeout.getBody()).toString());
        return ConsumeResult.SUCCESS;
    }
}
// docs: end
