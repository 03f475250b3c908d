package duemq.scenarios;

import static duemq.support.Messages.message;

import duemq.support.Await;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.util.List;
import java.util.function.Predicate;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;

class BroadcastTest extends Scenario {
    @Test
    void everyMemberGetsEveryMessageAndNoRetry() throws Exception {
        List<Inbox> members = List.of(member(message -> true), member(message -> false));
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "now"));
        // Later than a retry of the first would be.
        producer.send(message(topic, "delayed", 4));

        seen.expect("a content member", List.of("now", "delayed"), members.get(0).await("delayed"));
        seen.expect("a failing member", List.of("now", "delayed"), members.get(1).await("delayed"));
    }

    @Test
    void aNewMemberStartsAtTheEnd() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "before"));
        clients.awaitStored(topic, 1);
        Inbox member = member(message -> true);
        producer.send(message(topic, "after"));

        seen.expect("delivered", List.of("after"), member.await("after"));
    }

    private Inbox member(Predicate<MessageExt> accepts) throws Exception {
        Inbox inbox = new Inbox(topic, "*", accepts).singleThreaded();
        // The enum's package differs between clients, so it cannot be named.
        inbox.consumer().setMessageModel(
                Enum.valueOf(inbox.consumer().getMessageModel().getDeclaringClass(), "BROADCASTING"));
        clients.start(inbox);
        Await.until("the member to take the queue", () -> !inbox.queues().isEmpty());
        return inbox;
    }
}
