package duemq.scenarios;

import static duemq.support.Messages.body;
import static duemq.support.Messages.keyed;
import static duemq.support.Messages.message;

import duemq.support.Await;
import duemq.support.Clients;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.rocketmq.client.QueryResult;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.trace.TraceDataEncoder;
import org.junit.jupiter.api.Test;

class TraceTest extends Scenario {
    private static final String TRACES = "RMQ_SYS_TRACE_TOPIC";

    @Test
    void aDelayedMessageIsTracedFromSendToConsumption() throws Exception {
        var consumer = new DefaultMQPushConsumer(group, true, null);
        // Client 4.5.1 can start only one tracer for each spelling of the name server's address.
        try (var others = new Clients(server(), address -> address + ";" + address)) {
            others.start(new Inbox(consumer, topic, "*", message -> true));
            DefaultMQProducer producer = clients.start(new DefaultMQProducer("traced", true, null));
            String id = producer.send(keyed("order-42", message(topic, "traced", 1))).getMsgId();

            Await.until("three steps to be traced", () -> steps(id).size() >= 3);
            seen.expect("steps", List.of("Pub true", "SubAfter true", "SubBefore true"), steps(id));
        }
    }

    /** As mqadmin's queryMsgTraceById finds them. */
    private List<String> steps(String id) throws Exception {
        Callable<QueryResult> query = () -> clients.admin().queryMessage(TRACES, id, 64, 0, Long.MAX_VALUE);
        if (!outcome(query).equals(ACCEPTED)) {
            return List.of();
        }
        return query.call().getMessageList().stream()
                .flatMap(trace -> TraceDataEncoder.decoderFromTraceDataString(body(trace)).stream())
                .filter(step -> step.getTraceBeans().get(0).getMsgId().equals(id))
                .map(step -> step.getTraceType() + " " + step.isSuccess())
                .sorted()
                .toList();
    }
}
