package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** What mqadmin shows of a running application. */
@BrokerSettings("messageDelayLevel=1s")
class LiveGroupTest extends AdminFixture {
    private static Inbox inbox;
    private static SendResult sent;

    @BeforeAll
    static void consumeThreeOrders() throws Exception {
        admin.createTopic("orders", 2);
        sent = clients.send("orders", "a");
        clients.send("orders", "b");
        clients.send("orders", "c", 1);
        inbox = clients.consume("closers", "orders").await("a", "b", "c");
        Await.until(() -> admin.run("consumerProgress -g closers").hasRow("orders", "duemq", 0, 3, 3, 0));
    }

    @Test
    void consumerProgressListsGroups() throws Exception {
        List<String> row = admin.run("consumerProgress").row("closers", 1, version(), "PUSH", "CLUSTERING");
        assertEquals("0", row.get(row.size() - 1), "the lag");
    }

    @Test
    void consumerProgressNamesTheClientOfEachQueue() throws Exception {
        String host = inbox.consumer().getClientIP();
        admin.run("consumerProgress -g closers -s true")
                .hasRow("orders", "duemq", 0, 3, 3, host)
                .hasRow("orders", "duemq", 1, 0, 0, host);
    }

    @Test
    void consumerConnectionShowsMemberAndSubscription() throws Exception {
        Output output = admin.run("consumerConnection -g closers")
                .hasRow("orders", "unpaid")
                .has("CONSUME_PASSIVELY", "CLUSTERING", "CONSUME_FROM_LAST_OFFSET");
        assertEquals(List.of("JAVA", version()), output.row(inbox.clientId()).subList(2, 4));
    }

    @Test
    void producerConnectionShowsTheProducer() throws Exception {
        // The broker learns of a producer by its heartbeat, which may take 30 s.
        Await.until(() -> {
            Output output = admin.run("producerConnection -t orders -g", Clients.PRODUCER_GROUP);
            assertEquals(List.of("JAVA", version()), output.row("0001", clients.producerId()).subList(3, 5));
        });
    }

    @Test
    void consumerStatusRelaysTheClientsReport() throws Exception {
        admin.run("consumerStatus -g closers").hasRow(1, inbox.clientId(), version()).has("Rebalance OK");
        admin.run("consumerStatus -g closers -i", inbox.clientId())
                .hasRow("consumerGroup : closers")
                .hasRow("orders", "duemq", 0, 3);
    }

    @Test
    void queryTracksTheMessageAndCanPushItAgain() throws Exception {
        admin.queryMsgById("orders", sent.getOffsetMsgId()).has("consumerGroup=closers, trackType=CONSUMED,");

        admin.queryMsgById("orders", sent.getOffsetMsgId(), "-g", "closers", "-d", inbox.clientId()).has("CR_SUCCESS");

        inbox.await("a", "a", "b", "c");
    }

    @Test
    void topicListNamesTheGroupsOfEachTopic() throws Exception {
        admin.run("topicList -c").hasRow("DefaultCluster", "orders", "closers");
    }

    @Test
    void statsAllCountsMessagesInAndOut() throws Exception {
        Await.until(() -> {
            List<String> row = admin.run("statsAll").row("orders", "closers", 0);
            assertEquals(List.of("3", "3"), row.subList(5, 7), "in and out in 24 hours");
        });
    }

    private static String version() {
        return "V" + System.getProperty("tools.version").replace('.', '_');
    }
}
