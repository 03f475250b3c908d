package duemq.support;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** A transactional producer whose decisions the test dictates. */
public final class Shop implements TransactionListener {
    private final TransactionMQProducer producer;
    private final List<MessageExt> checks = new CopyOnWriteArrayList<>();
    private volatile LocalTransactionState answer = LocalTransactionState.UNKNOW;

    public Shop(Clients clients, String group) throws MQClientException {
        producer = new TransactionMQProducer(group);
        producer.setTransactionListener(this);
        // A broker learns whom to ask from heartbeats, which are 30 s apart by default.
        producer.setHeartbeatBrokerInterval(1_000);
        clients.start(producer);
    }

    public TransactionMQProducer producer() {
        return producer;
    }

    /** What the broker's checks get from now on. */
    public Shop answering(LocalTransactionState state) {
        answer = state;
        return this;
    }

    public List<MessageExt> checks() {
        return List.copyOf(checks);
    }

    public MessageExt awaitCheck() throws Exception {
        Await.until("the broker to check back", () -> !checks.isEmpty());
        return checks.get(0);
    }

    public SendResult send(Message message, LocalTransactionState outcome) throws MQClientException {
        return send(message, () -> outcome);
    }

    public SendResult send(Message message, LocalTransaction work) throws MQClientException {
        return producer.sendMessageInTransaction(message, work);
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object work) {
        try {
            return ((LocalTransaction) work).run();
        } catch (Exception failure) {
            throw new IllegalStateException(failure);
        }
    }

    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        LocalTransactionState state = answer;
        checks.add(message);
        return state;
    }

    public interface LocalTransaction {
        LocalTransactionState run() throws Exception;
    }
}
