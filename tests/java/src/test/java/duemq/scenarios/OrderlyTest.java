package duemq.scenarios;

import static duemq.support.Messages.body;
import static duemq.support.Messages.message;
import static duemq.support.Messages.queue;

import duemq.support.Inbox;
import duemq.support.Scenario;
import java.util.List;
import java.util.function.Predicate;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.Test;

// Only deprecated getters lead to a consumer's locks.
@SuppressWarnings("deprecation")
class OrderlyTest extends Scenario {
    @Test
    void aFailureHoldsUpTheQueue() throws Exception {
        DefaultMQProducer producer = clients.producer();
        for (String body : List.of("created", "paid", "shipped")) {
            producer.send(message(topic, body, 1));
        }
        Predicate<MessageExt> accepts = message -> !body(message).equals("paid") || message.getReconsumeTimes() == 2;
        Inbox inbox = clients.start(new Inbox(topic, "*", accepts).orderly());

        seen.expect("deliveries", List.of("created", "paid", "paid", "paid", "shipped"), inbox.await("shipped"));
    }

    @Test
    void aQueueHasOneOwnerUntilThatOneLeaves() throws Exception {
        DefaultMQProducer producer = clients.producer();
        Inbox owner = clients.start(greedy(group));
        producer.send(message(topic, "first"));
        owner.await("first");
        Inbox rival = clients.start(greedy(group));
        seen.expect("the owner renews", true, locks(owner));
        seen.expect("a rival locks", false, locks(rival));
        seen.expect("another group locks", true, locks(clients.start(greedy(group + "-2"))));

        rival.consumer().getDefaultMQPushConsumerImpl().getRebalanceImpl().unlock(queue(topic, 0), false);
        seen.expect("a rival locks after unlocking", false, locks(rival));
        producer.send(message(topic, "second"));
        owner.await("second");
        owner.leave();
        producer.send(message(topic, "third"));
        seen.expect("the rival got", List.of("third"), rival.await("third"));
        seen.expect("the owner got", List.of("first", "second"), owner.bodies());
    }

    /** Wants the queue whoever else does, so that only the broker's lock keeps members apart. */
    private Inbox greedy(String name) throws Exception {
        var consumer = new DefaultMQPushConsumer(name);
        consumer.setAllocateMessageQueueStrategy(new AllocateMessageQueueAveragely() {
            @Override
            public List<MessageQueue> allocate(String of, String member, List<MessageQueue> all, List<String> members) {
                return all;
            }
        });
        return new Inbox(consumer, topic, "*", message -> true).orderly();
    }

    private boolean locks(Inbox member) {
        return member.consumer().getDefaultMQPushConsumerImpl().getRebalanceImpl().lock(queue(topic, 0));
    }
}
