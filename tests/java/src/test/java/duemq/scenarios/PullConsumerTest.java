package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.message;
import static duemq.support.Messages.queue;
import static duemq.support.Messages.sendNumbered;

import duemq.support.Await;
import duemq.support.Scenario;
import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.consumer.PullResult;
import org.apache.rocketmq.client.consumer.PullStatus;
import org.apache.rocketmq.common.message.MessageQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

// Later clients deprecate this consumer, and applications go on using it.
@SuppressWarnings("deprecation")
class PullConsumerTest extends Scenario {
    private DefaultMQPullConsumer puller;
    private MessageQueue queue;

    @BeforeEach
    void connect() throws Exception {
        puller = clients.puller(group);
        queue = queue(topic, 0);
    }

    @Test
    void eachKindOfAnswer() throws Exception {
        seen.expect("unused queue", "NO_NEW_MSG, next 0 of 0..0", summary(puller.pull(queue, "*", 0, 32)));
        seen.expect("beyond it", "OFFSET_ILLEGAL, next 0 of 0..0", summary(puller.pull(queue, "*", 7, 32)));
        sendNumbered(clients.producer(), topic, "m", 5);
        clients.awaitStored(topic, 5);

        seen.expect("some", "FOUND [m-1, m-2], next 3 of 0..5", summary(puller.pull(queue, "*", 1, 2)));
        seen.expect("the rest", "FOUND [m-3, m-4], next 5 of 0..5", summary(puller.pull(queue, "*", 3, 32)));
        seen.expect("at the end", "NO_NEW_MSG, next 5 of 0..5", summary(puller.pull(queue, "*", 5, 32)));
        seen.expect("beyond the end", "OFFSET_ILLEGAL, next 5 of 0..5", summary(puller.pull(queue, "*", 9, 32)));
        seen.expect("no such tag", "NO_MATCHED_MSG, next 5 of 0..5", summary(puller.pull(queue, "rare", 0, 32)));
        seen.expect("no such queue", refused(1), outcome(() -> puller.pull(queue(topic, 9), "*", 0, 32)));
        seen.expect("no such topic", refused(17), outcome(() -> puller.pull(queue(topic + "-2", 0), "*", 0, 32)));
    }

    @Test
    void aBlockingPullWaitsForARelease() throws Exception {
        clients.producer().send(message(topic, "delayed", 2));

        seen.expect("pull", "FOUND [delayed], next 1 of 0..1", summary(puller.pullBlockIfNotFound(queue, "*", 0, 32)));
    }

    @Test
    void theBrokerKeepsAnOffset() throws Exception {
        sendNumbered(clients.producer(), topic, "m", 5);
        clients.awaitStored(topic, 5);
        seen.expect("at first", 0, puller.fetchConsumeOffset(queue, true));
        puller.updateConsumeOffset(queue, puller.pull(queue, "*", 0, 3).getNextBeginOffset());
        puller.getOffsetStore().persist(queue);

        DefaultMQPullConsumer successor = clients.puller(group);
        Await.until("the offset to be stored", () -> successor.fetchConsumeOffset(queue, true) != 0);
        seen.expect("then", 3, successor.fetchConsumeOffset(queue, true));
    }

    @Test
    void aQueueIsSearchedByTime() throws Exception {
        sendNumbered(clients.producer(), topic, "m", 3);
        long first = clients.awaitStored(topic, 3).get(0).getStoreTimestamp();

        seen.expect("long ago", 0, puller.searchOffset(queue, 0));
        seen.expect("in an hour", 3, puller.searchOffset(queue, first + 3_600_000));
        seen.expect("earliest time is the first message's", true, puller.earliestMsgStoreTime(queue) == first);
    }

    private static String summary(PullResult result) {
        String found = result.getPullStatus() == PullStatus.FOUND ? " " + bodies(result.getMsgFoundList()) : "";
        return "%s%s, next %d of %d..%d".formatted(result.getPullStatus(), found,
                result.getNextBeginOffset(), result.getMinOffset(), result.getMaxOffset());
    }
}
