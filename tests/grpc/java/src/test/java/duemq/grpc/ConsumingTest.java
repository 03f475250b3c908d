package duemq.grpc;

import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Await;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.FilterExpressionType;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.SendReceipt;
import org.junit.jupiter.api.Test;

class ConsumingTest extends Scenario {
    @Test
    void aMessageReturnsUntilItIsAcknowledged() throws Exception {
        producer("NORMAL").send(message("x").build());
        SimpleConsumer consumer = consumer();
        MessageView first = receiveOne(consumer, Duration.ofSeconds(10));
        MessageView second = receiveOne(consumer, LONG_INVISIBILITY);
        expect("the id after the invisibility", first.getMessageId(), second.getMessageId());
        expect("the attempt after the invisibility", 2, second.getDeliveryAttempt());
        expect("an acknowledgement that is too late", "refused with 40013", outcome(() -> consumer.ack(first)));
        consumer.changeInvisibleDuration(second, Duration.ofSeconds(1));
        MessageView third = receiveOne(consumer, LONG_INVISIBILITY);
        expect("the attempt after a change", 3, third.getDeliveryAttempt());
        expect("an acknowledgement", ACCEPTED, outcome(() -> consumer.ack(third)));
        expect("a second acknowledgement", ACCEPTED, outcome(() -> consumer.ack(third)));
        expect("an invisibility of a second", ACCEPTED, outcome(() -> consumer.receive(1, Duration.ofSeconds(1))));
    }

    @Test
    void filtersChooseByTagAndBySql() throws Exception {
        Producer producer = producer("NORMAL");
        Admin.createGroup(group + "-sql", "");
        SimpleConsumer byTag = consumer(group, topic, new FilterExpression("paid || lost"));
        SimpleConsumer bySql =
                consumer(group + "-sql", topic, new FilterExpression("amount > 10", FilterExpressionType.SQL92));
        producer.send(message("small").setTag("paid").addProperty("amount", "5").build());
        producer.send(message("large").setTag("open").addProperty("amount", "500").build());
        producer.send(message("witness").setTag("lost").addProperty("amount", "50").build());
        expect("by tag", "[small, witness]", receiveUpToWitness(byTag));
        expect("by SQL", "[large, witness]", receiveUpToWitness(bySql));
    }

    @Test
    void aPushConsumerRetriesByItsGroupsPolicyAndThenGivesUp() throws Exception {
        Admin.createGroup(group, """
                ,"retryMaxTimes":2,"groupRetryPolicy":{"type":"CUSTOMIZED","customizedRetryPolicy":{"next":[2000]}}""");
        Admin.createTopic("%DLQ%" + group, "");
        Admin.createGroup(group + "-coroner", "");
        Producer producer = producer("NORMAL");
        SendReceipt receipt = producer.send(message("poison").build());
        List<Integer> attempts = new CopyOnWriteArrayList<>();
        List<Instant> times = new CopyOnWriteArrayList<>();
        listen(message -> {
            attempts.add(message.getDeliveryAttempt());
            times.add(Instant.now());
            return ConsumeResult.FAILURE;
        });
        SimpleConsumer coroner = consumer(group + "-coroner", "%DLQ%" + group, FilterExpression.SUB_ALL);
        MessageView dead = receiveOne(coroner, LONG_INVISIBILITY);
        expect("the attempts", "[1, 2, 3]", attempts);
        expect("a retry has waited", true, Duration.between(times.get(0), times.get(1)).toMillis() >= 2000);
        expect("the dead letter's body", "poison", body(dead));
        expect("the dead letter's id", receipt.getMessageId(), dead.getMessageId());
    }

    @Test
    void anOrderedGroupKeepsTheOrderThroughAFailure() throws Exception {
        Admin.createGroup(group, ",\"consumeMessageOrderly\":true");
        Producer producer = producer("FIFO");
        for (String body : List.of("a1", "b1", "a2", "b2", "a3", "b3")) {
            producer.send(message(body).setMessageGroup(body.substring(0, 1)).build());
        }
        List<String> seen = new CopyOnWriteArrayList<>();
        listen(message -> {
            seen.add(body(message));
            boolean fails = body(message).equals("a2") && message.getDeliveryAttempt() == 1;
            return fails ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
        });
        Await.until(() -> assertTrue(seen.containsAll(List.of("a3", "b3")), seen.toString()));
        expect("the group a", "[a1, a2, a2, a3]", seen.stream().filter(body -> body.startsWith("a")).toList());
        expect("the group b", "[b1, b2, b3]", seen.stream().filter(body -> body.startsWith("b")).toList());
    }
}
