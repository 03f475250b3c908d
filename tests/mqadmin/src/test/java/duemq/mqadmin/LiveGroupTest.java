package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.MqAdmin;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import duemq.support.Broker;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** What mqadmin shows of a running application. */
class LiveGroupTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s");
    @RegisterExtension
    @Order(2)
    static final Clients CLIENTS = new Clients(BROKER);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    private static Inbox inbox;
    private static SendResult sent;

    @BeforeAll
    static void consumeThreeOrders() throws Exception {
        ADMIN.createTopic("orders", 2);
        sent = CLIENTS.send("orders", "a");
        CLIENTS.send("orders", "b");
        CLIENTS.send("orders", "c", 1);
        inbox = CLIENTS.consume("closers", "orders").await("a", "b", "c");
        Await.until(() -> ADMIN.run("consumerProgress -g closers").hasRow("orders", "duemq", 0, 3, 3, 0));
    }

    @Test
    void consumerProgressListsGroups() throws Exception {
        List<String> row = ADMIN.run("consumerProgress").row("closers", 1, version(), "PUSH", "CLUSTERING");
        assertEquals("0", row.get(row.size() - 1), "the lag");
    }

    @Test
    void consumerProgressNamesTheClientOfEachQueue() throws Exception {
        String host = inbox.consumer().getClientIP();
        ADMIN.run("consumerProgress -g closers -s true")
                .hasRow("orders", "duemq", 0, 3, 3, host)
                .hasRow("orders", "duemq", 1, 0, 0, host);
    }

    @Test
    void consumerConnectionShowsMemberAndSubscription() throws Exception {
        Output output = ADMIN.run("consumerConnection -g closers")
                .hasRow("orders", "unpaid")
                .has("CONSUME_PASSIVELY", "CLUSTERING", "CONSUME_FROM_LAST_OFFSET");
        assertEquals(List.of("JAVA", version()), output.row(inbox.clientId()).subList(2, 4));
    }

    @Test
    void producerConnectionShowsTheProducer() throws Exception {
        // The broker learns of a producer by its heartbeat, which may take 30 s.
        Await.until(() -> {
            Output output = ADMIN.run("producerConnection -t orders -g", Clients.PRODUCER_GROUP);
            assertEquals(List.of("JAVA", version()), output.row("0001", CLIENTS.producerId()).subList(3, 5));
        });
    }

    @Test
    void consumerStatusRelaysTheClientsReport() throws Exception {
        ADMIN.run("consumerStatus -g closers").hasRow(1, inbox.clientId(), version()).has("Rebalance OK");
        ADMIN.run("consumerStatus -g closers -i", inbox.clientId())
                .hasRow("consumerGroup : closers")
                .hasRow("orders", "duemq", 0, 3);
    }

    @Test
    void queryTracksTheMessageAndCanPushItAgain() throws Exception {
        ADMIN.queryMsgById("orders", sent.getOffsetMsgId()).has("consumerGroup=closers, trackType=CONSUMED,");

        ADMIN.queryMsgById("orders", sent.getOffsetMsgId(), "-g", "closers", "-d", inbox.clientId()).has("CR_SUCCESS");

        inbox.await("a", "a", "b", "c");
    }

    @Test
    void topicListNamesTheGroupsOfEachTopic() throws Exception {
        ADMIN.run("topicList -c").hasRow("DefaultCluster", "orders", "closers");
    }

    @Test
    void statsAllCountsMessagesInAndOut() throws Exception {
        Await.until(() -> {
            List<String> row = ADMIN.run("statsAll").row("orders", "closers", 0);
            assertEquals(List.of("3", "3"), row.subList(5, 7), "in and out in 24 hours");
        });
    }

    private static String version() {
        return "V" + System.getProperty("tools.version").replace('.', '_');
    }
}
