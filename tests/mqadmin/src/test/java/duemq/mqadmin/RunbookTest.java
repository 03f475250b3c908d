package duemq.mqadmin;

import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.MqAdmin;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import duemq.support.Broker;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Where is my delayed message? The steps that operators know from RocketMQ. */
class RunbookTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s 30m 1h");
    @RegisterExtension
    @Order(2)
    static final Clients CLIENTS = new Clients(BROKER);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    private static final String PARKED = "SCHEDULE_TOPIC_XXXX";

    private static SendResult released;
    private static SendResult waiting;

    @BeforeAll
    static void parkOrders() throws Exception {
        ADMIN.createTopic("orders", 1);
        released = CLIENTS.send("orders", "order-1", 1);
        CLIENTS.send("orders", "order-2", 3);
        waiting = CLIENTS.send("orders", "order-3", 3);
        Await.until(() -> ADMIN.run("topicStatus -t orders").hasRow("duemq", 0, 0, 1));
    }

    @Test
    void sendResultsIdFindsTheParkedMessage() throws Exception {
        assertIsTheWaitingOrder(ADMIN.queryMsgById("orders", waiting.getOffsetMsgId()));
    }

    @Test
    void sendResultsIdStillFindsTheParkedCopyAfterItsRelease() throws Exception {
        ADMIN.queryMsgById("orders", released.getOffsetMsgId())
                .hasRow("Topic:", PARKED)
                .hasRow("Queue ID: 0")
                .hasBody("order-1");
    }

    @Test
    void topicStatusShowsAQueueForEachLevel() throws Exception {
        ADMIN.run("topicStatus -t", PARKED)
                .hasRow("duemq", 0, 0, 1)
                .hasRow("duemq", 1, 0, 0)
                .hasRow("duemq", 2, 0, 2);
    }

    @Test
    void sendResultsOffsetFindsItInItsLevelsQueue() throws Exception {
        assertIsTheWaitingOrder(
                ADMIN.run("queryMsgByOffset -b duemq -i 2 -o " + waiting.getQueueOffset() + " -t", PARKED));
    }

    @Test
    void keysFindAWaitingMessageOnlyAmongTheParked() throws Exception {
        Await.until(() -> ADMIN.run("queryMsgByKey -k order-3 -t", PARKED).hasRow(waiting.getMsgId(), 2, 1));
        ADMIN.run("queryMsgByUniqueKey -i " + waiting.getMsgId() + " -t", PARKED).hasBody("order-3");
        ADMIN.refused("queryMsgByKey -k order-3 -t orders").has("no message");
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
