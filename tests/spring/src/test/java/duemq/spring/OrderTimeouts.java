package duemq.spring;

import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.springframework.messaging.support.MessageBuilder;
import org.springframework.stereotype.Service;

// docs: begin
// application.properties has rocketmq.name-server=127.0.0.1:9876 and rocketmq.producer.group=shop.
@Service
@RocketMQMessageListener(topic = "order-timeouts", consumerGroup = "closers")
public class OrderTimeouts implements RocketMQListener<String> {
    private final RocketMQTemplate rocketMq;
    private final Orders orders;

    public OrderTimeouts(RocketMQTemplate rocketMq, Orders orders) {
        this.rocketMq = rocketMq;
        this.orders = orders;
    }

    public void start(String order) {
        // Level 16 is 30 minutes. The send itself may take 10 s.
        rocketMq.syncSend("order-timeouts", MessageBuilder.withPayload(order).build(), 10_000, 16);
    }

    @Override
    public void onMessage(String order) {
        orders.closeIfUnpaid(order);
    }
}
// docs: end
