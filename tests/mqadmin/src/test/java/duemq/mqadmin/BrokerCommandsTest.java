package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.MqAdmin;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import duemq.support.Broker;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** clusterList, brokerStatus, getBrokerConfig and updateBrokerConfig. */
class BrokerCommandsTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s 1h", "delayLevelOverflow=reject");
    @RegisterExtension
    @Order(2)
    static final Clients CLIENTS = new Clients(BROKER);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    @Test
    void clusterListShowsTheBrokerWithEveryColumnFilled() throws Exception {
        ADMIN.run("clusterList").hasRow("DefaultCluster", "duemq", 0, BROKER.address()).lacks("null");
    }

    @Test
    void brokerStatusAndClusterListCountSends() throws Exception {
        ADMIN.createTopic("counted", 1);
        long before = sendsCounted();

        CLIENTS.send("counted", "a");
        CLIENTS.send("counted", "b");

        Await.until(() -> assertEquals(before + 2, sendsCounted()));
        List<String> totals = ADMIN.run("clusterList -m").row("DefaultCluster", "duemq");
        assertTrue(Long.parseLong(totals.get(2)) + Long.parseLong(totals.get(4)) >= 2, "in, yesterday and today");
    }

    @Test
    void addedLevelWorksAtOnceAndSurvivesARestart() throws Exception {
        ADMIN.createTopic("levels", 1);
        assertEquals(13, assertThrows(MQBrokerException.class, () -> CLIENTS.send("levels", "a", 3)).getResponseCode());

        ADMIN.run("updateBrokerConfig -c DefaultCluster -k messageDelayLevel -v", "1s 1h 2s")
                .has("update broker config success, " + BROKER.address());

        long before = System.currentTimeMillis();
        CLIENTS.send("levels", "b", 3);
        Inbox inbox = CLIENTS.consume("levels", "levels").await("b");
        assertTrue(System.currentTimeMillis() - before >= 2000, "the message was early");
        inbox.consumer().shutdown();
        BROKER.restart();
        assertEquals("1s 1h 2s", setting("messageDelayLevel"));
    }

    @Test
    void levelCannotBeGivenAnotherDelay() throws Exception {
        String table = setting("messageDelayLevel");

        refusedUpdate("messageDelayLevel", table.replace("1h", "1m")).has("level 2");

        assertEquals(table, setting("messageDelayLevel"));
    }

    @Test
    void pathCannotBeChanged() throws Exception {
        Path elsewhere = BROKER.file("elsewhere");

        refusedUpdate("storePathRootDir", elsewhere.toString()).has("storePathRootDir");

        config().lacks(elsewhere.toString());
        assertFalse(Files.exists(elsewhere));
    }

    @Test
    void settingChangesOnlyToAValueThatCanBeApplied() throws Exception {
        ADMIN.run("updateBrokerConfig -k fileReservedTime -v 48 -b", BROKER.address()).has("success");
        refusedUpdate("fileReservedTime", "soon").has("soon");
        refusedUpdate("sendMessageThreadPoolNums", "64").has("sendMessageThreadPoolNums");

        config().hasRow("fileReservedTime = 48").hasRow("brokerName = duemq");
    }

    private static Output refusedUpdate(String key, String value) throws Exception {
        Output output = ADMIN.refused("updateBrokerConfig -k " + key + " -b " + BROKER.address() + " -v", value);
        return output.has("MQBrokerException").lacks("success");
    }

    private static Output config() throws Exception {
        return ADMIN.run("getBrokerConfig -b", BROKER.address());
    }

    private static String setting(String key) throws Exception {
        List<String> row = config().row(key, "=");
        return String.join(" ", row.subList(2, row.size()));
    }

    private static long sendsCounted() throws Exception {
        return Long.parseLong(ADMIN.run("brokerStatus -b", BROKER.address()).row("msgPutTotalTodayNow", ":").get(2));
    }
}
