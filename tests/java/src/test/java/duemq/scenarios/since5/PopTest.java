package duemq.scenarios.since5;

import static duemq.support.Messages.message;

import duemq.support.Broker;
import duemq.support.Scenario;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.apache.rocketmq.client.consumer.PopCallback;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.heartbeat.MessageModel;
import org.junit.jupiter.api.Test;

/** A consumer only logs these refusals, so the requests are made as it would make them. */
// Only a deprecated getter leads to a client's requests.
@SuppressWarnings("deprecation")
class PopTest extends Scenario {
    private static final String REFUSED = refused(3) + ", naming POP";
    private static final int TIMEOUT_MILLIS = 15_000;

    @Test
    void popAndAssignmentByTheBrokerAreRefusedClearly() throws Exception {
        DefaultMQProducer producer = clients.producer();
        producer.send(message(topic, "unpopped"));
        MQClientInstance client = producer.getDefaultMQProducerImpl().getMqClientFactory();
        String address = client.findBrokerAddressInPublish(Broker.NAME);

        seen.expect("assignment", REFUSED, told(() ->
                client.queryAssignment(topic, group, "AVG", MessageModel.CLUSTERING, TIMEOUT_MILLIS)));
        seen.expect("pop", REFUSED, told(() -> pop(client.getMQClientAPIImpl(), address)));
        seen.expect("switching to POP", REFUSED, told(() -> {
            client.getMQClientAPIImpl()
                    .setMessageRequestMode(address, topic, group, MessageRequestMode.POP, 1, TIMEOUT_MILLIS);
            return null;
        }));
    }

    private PopResult pop(MQClientAPIImpl api, String address) throws Exception {
        var request = new PopMessageRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(topic);
        request.setQueueId(0);
        request.setMaxMsgNums(1);
        request.setInvisibleTime(60_000);
        request.setBornTime(System.currentTimeMillis());
        var result = new CompletableFuture<PopResult>();
        api.popMessageAsync(Broker.NAME, address, request, TIMEOUT_MILLIS, new PopCallback() {
            @Override
            public void onSuccess(PopResult popped) {
                result.complete(popped);
            }

            @Override
            public void onException(Throwable failure) {
                result.completeExceptionally(failure);
            }
        });
        try {
            return result.get();
        } catch (ExecutionException failure) {
            throw failure.getCause() instanceof MQBrokerException refusal ? refusal : failure;
        }
    }

    private static String told(Callable<?> request) throws Exception {
        try {
            request.call();
            return ACCEPTED;
        } catch (MQBrokerException refusal) {
            return told(refusal.getResponseCode(), refusal.getErrorMessage());
        } catch (MQClientException refusal) {
            return told(refusal.getResponseCode(), refusal.getErrorMessage());
        }
    }

    private static String told(int code, String remark) {
        return refused(code) + (remark.contains("POP") ? ", naming POP" : ": " + remark);
    }
}
