package duemq;

import static duemq.support.Messages.message;

import duemq.support.Broker;
import duemq.support.Clients;
import duemq.support.Inbox;
import java.util.List;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TagFilterTest {
    @RegisterExtension
    static final Broker BROKER = new Broker();
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aConsumerGetsOnlyItsTags(int level) throws Exception {
        String topic = "tagged-" + level;
        clients.createTopic(topic, 1);
        Inbox inbox = clients.start(new Inbox(topic, "paid || 已发货 || Aa"));
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "untagged", level));
        // BB has the same hash as Aa. A wanted tag is last, so all the others have been judged when it arrives.
        for (String tag : List.of("paid", "refunded", "BB", "已发货", "unpaid", "Aa")) {
            Message message = message(topic, tag, level);
            message.setTags(tag);
            producer.send(message);
        }

        inbox.expect(List.of("paid", "已发货", "Aa"));
    }
}
