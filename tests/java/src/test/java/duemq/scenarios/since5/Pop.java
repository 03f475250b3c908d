package duemq.scenarios.since5;

import duemq.support.Broker;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.rocketmq.client.consumer.AckCallback;
import org.apache.rocketmq.client.consumer.AckResult;
import org.apache.rocketmq.client.consumer.PopCallback;
import org.apache.rocketmq.client.consumer.PopResult;
import org.apache.rocketmq.client.impl.CommunicationMode;
import org.apache.rocketmq.client.impl.MQClientAPIImpl;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageConst;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageRequestMode;
import org.apache.rocketmq.remoting.protocol.header.AckMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.ChangeInvisibleTimeRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.ExtraInfoUtil;
import org.apache.rocketmq.remoting.protocol.header.PopMessageRequestHeader;
import org.apache.rocketmq.remoting.protocol.header.SendMessageRequestHeader;

/** POP's single requests for one group and topic, made with the client's own code. */
// Only a deprecated getter leads to a client's requests.
@SuppressWarnings("deprecation")
final class Pop {
    private static final int TIMEOUT_MILLIS = 15_000;
    private static final int POLL_MILLIS = 1000;

    private final DefaultMQProducer producer;
    private final MQClientAPIImpl api;
    private final String address;
    private final String topic;
    private final String group;

    Pop(DefaultMQProducer producer, String topic, String group) {
        MQClientInstance client = producer.getDefaultMQProducerImpl().getMqClientFactory();
        client.updateTopicRouteInfoFromNameServer(topic);
        this.producer = producer;
        this.api = client.getMQClientAPIImpl();
        this.address = client.findBrokerAddressInPublish(Broker.NAME);
        this.topic = topic;
        this.group = group;
    }

    static String handleOf(MessageExt message) {
        return message.getProperty(MessageConst.PROPERTY_POP_CK);
    }

    void setMode(MessageRequestMode mode) throws Exception {
        api.setMessageRequestMode(address, topic, group, mode, 0, TIMEOUT_MILLIS);
    }

    /** A producer's own send always says that the message is born now. */
    void sendBornAt(long bornMillis, String body) throws Exception {
        var header = new SendMessageRequestHeader();
        header.setProducerGroup(producer.getProducerGroup());
        header.setTopic(topic);
        header.setDefaultTopic(producer.getCreateTopicKey());
        header.setDefaultTopicQueueNums(1);
        header.setQueueId(0);
        header.setSysFlag(0);
        header.setFlag(0);
        header.setBornTimestamp(bornMillis);
        var message = new Message(topic, body.getBytes(StandardCharsets.UTF_8));
        api.sendMessage(address, Broker.NAME, message, header, TIMEOUT_MILLIS, CommunicationMode.SYNC, null,
                producer.getDefaultMQProducerImpl());
    }

    /** Empty if nothing comes within a second. */
    List<MessageExt> pop(int count, long invisibleMillis) throws Exception {
        var request = new PopMessageRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(topic);
        request.setQueueId(-1);
        request.setMaxMsgNums(count);
        request.setInvisibleTime(invisibleMillis);
        request.setPollTime(POLL_MILLIS);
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
        List<MessageExt> found = result.get().getMsgFoundList();
        return found == null ? List.of() : found;
    }

    AckResult acknowledge(String handle) throws Exception {
        String[] parts = ExtraInfoUtil.split(handle);
        var request = new AckMessageRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(ExtraInfoUtil.getRealTopic(parts, topic, group));
        request.setQueueId(ExtraInfoUtil.getQueueId(parts));
        request.setOffset(ExtraInfoUtil.getQueueOffset(parts));
        request.setExtraInfo(handle);
        var outcome = new Outcome();
        api.ackMessageAsync(address, TIMEOUT_MILLIS, outcome, request);
        return outcome.get();
    }

    AckResult acknowledgeAll(List<MessageExt> messages) throws Exception {
        var outcome = new Outcome();
        List<String> handles = messages.stream().map(Pop::handleOf).toList();
        api.batchAckMessageAsync(address, TIMEOUT_MILLIS, outcome, topic, group, handles);
        return outcome.get();
    }

    AckResult changeInvisibility(String handle, long invisibleMillis) throws Exception {
        String[] parts = ExtraInfoUtil.split(handle);
        var request = new ChangeInvisibleTimeRequestHeader();
        request.setConsumerGroup(group);
        request.setTopic(ExtraInfoUtil.getRealTopic(parts, topic, group));
        request.setQueueId(ExtraInfoUtil.getQueueId(parts));
        request.setOffset(ExtraInfoUtil.getQueueOffset(parts));
        request.setExtraInfo(handle);
        request.setInvisibleTime(invisibleMillis);
        var outcome = new Outcome();
        api.changeInvisibleTimeAsync(Broker.NAME, address, request, TIMEOUT_MILLIS, outcome);
        return outcome.get();
    }

    private static final class Outcome extends CompletableFuture<AckResult> implements AckCallback {
        @Override
        public void onSuccess(AckResult result) {
            complete(result);
        }

        @Override
        public void onException(Throwable failure) {
            completeExceptionally(failure);
        }
    }
}
