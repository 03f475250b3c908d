package duemq.grpc;

import java.util.List;
import java.util.TreeSet;
import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.apis.producer.Transaction;
import org.apache.rocketmq.client.apis.producer.TransactionChecker;
import org.apache.rocketmq.client.apis.producer.TransactionResolution;
import org.junit.jupiter.api.Test;

class TransactionTest extends Scenario {
    private Producer producer(TransactionChecker checker) throws Exception {
        Admin.createTopic(topic, "TRANSACTION");
        return closedLater(SDK.newProducerBuilder()
                .setClientConfiguration(CONFIGURATION).setTopics(topic).setTransactionChecker(checker).build());
    }

    private Transaction begin(Producer producer, String body) throws ClientException {
        Transaction transaction = producer.beginTransaction();
        producer.send(message(body).build(), transaction);
        return transaction;
    }

    @Test
    void onlyWhatIsCommittedArrives() throws Exception {
        Producer producer = producer(message -> TransactionResolution.UNKNOWN);
        begin(producer, "rolled back").rollback();
        begin(producer, "left open");
        Transaction committed = begin(producer, "witness");
        committed.commit();
        expect("a second commit", ACCEPTED, outcome(committed::commit));
        expect("what transactions deliver", "[witness]", receiveUpToWitness(consumer()));
    }

    @Test
    void theCheckerSettlesWhatIsLeftOpen() throws Exception {
        Producer producer = producer(message ->
                body(message).equals("witness") ? TransactionResolution.COMMIT : TransactionResolution.ROLLBACK);
        begin(producer, "failed");
        begin(producer, "witness");
        List<String> delivered = receiveUpToWitness(consumer());
        // RocketMQ now and then delivers a transaction twice, if a check's answer is slow.
        expect("what checks deliver", "[witness]", Differences.IS_ROCKETMQ ? new TreeSet<>(delivered) : delivered);
    }
}
