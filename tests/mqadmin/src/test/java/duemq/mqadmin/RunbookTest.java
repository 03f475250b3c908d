package duemq.mqadmin;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Where is my delayed message? The steps that operators know from RocketMQ. */
@BrokerSettings("messageDelayLevel=1s 30m 1h")
class RunbookTest extends AdminFixture {
    private static final String PARKED = "SCHEDULE_TOPIC_XXXX";

    private static SendResult released;
    private static SendResult waiting;

    @BeforeAll
    static void parkOrders() throws Exception {
        admin.createTopic("orders", 1);
        released = clients.send("orders", "order-1", 1);
        clients.send("orders", "order-2", 3);
        waiting = clients.send("orders", "order-3", 3);
        Await.until(() -> admin.run("topicStatus -t orders").hasRow("duemq", 0, 0, 1));
    }

    @Test
    void sendResultsIdFindsTheParkedMessage() throws Exception {
        assertIsTheWaitingOrder(admin.queryMsgById("orders", waiting.getOffsetMsgId()));
    }

    @Test
    void sendResultsIdStillFindsTheParkedCopyAfterItsRelease() throws Exception {
        admin.queryMsgById("orders", released.getOffsetMsgId())
                .hasRow("Topic:", PARKED)
                .hasRow("Queue ID: 0")
                .hasBody("order-1");
    }

    @Test
    void topicStatusShowsAQueueForEachLevel() throws Exception {
        admin.run("topicStatus -t", PARKED)
                .hasRow("duemq", 0, 0, 1)
                .hasRow("duemq", 1, 0, 0)
                .hasRow("duemq", 2, 0, 2);
    }

    @Test
    void sendResultsOffsetFindsItInItsLevelsQueue() throws Exception {
        assertIsTheWaitingOrder(
                admin.run("queryMsgByOffset -b duemq -i 2 -o " + waiting.getQueueOffset() + " -t", PARKED));
    }

    @Test
    void keysFindAWaitingMessageOnlyAmongTheParked() throws Exception {
        Await.until(() -> admin.run("queryMsgByKey -k order-3 -t", PARKED).hasRow(waiting.getMsgId(), 2, 1));
        admin.run("queryMsgByUniqueKey -i " + waiting.getMsgId() + " -t", PARKED).hasBody("order-3");
        admin.refused("queryMsgByKey -k order-3 -t orders").has("no message");
    }

    private static void assertIsTheWaitingOrder(Output output) {
        output.hasRow("OffsetID:", waiting.getOffsetMsgId())
                .hasRow("Topic:", PARKED)
                .hasRow("Queue ID: 2")
                .hasRow("Queue Offset: 1")
                .has("REAL_TOPIC=orders", "REAL_QID=0", "DELAY=3", "UNIQ_KEY=" + waiting.getMsgId())
                .hasBody("order-3");
    }
}
