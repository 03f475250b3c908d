package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.junit.jupiter.api.Test;

/** clusterList, brokerStatus, getBrokerConfig and updateBrokerConfig. */
@BrokerSettings({"messageDelayLevel=1s 1h", "delayLevelOverflow=reject"})
class BrokerCommandsTest extends AdminFixture {
    @Test
    void clusterListShowsTheBrokerWithEveryColumnFilled() throws Exception {
        admin.run("clusterList").hasRow("DefaultCluster", "duemq", 0, broker.address()).lacks("null");
    }

    @Test
    void brokerStatusAndClusterListCountSends() throws Exception {
        admin.createTopic("counted", 1);
        long before = sendsCounted();

        clients.send("counted", "a");
        clients.send("counted", "b");

        Await.until(() -> assertEquals(before + 2, sendsCounted()));
        List<String> totals = admin.run("clusterList -m").row("DefaultCluster", "duemq");
        assertTrue(Long.parseLong(totals.get(2)) + Long.parseLong(totals.get(4)) >= 2, "in, yesterday and today");
    }

    @Test
    void addedLevelWorksAtOnceAndSurvivesARestart() throws Exception {
        admin.createTopic("levels", 1);
        assertEquals(13, assertThrows(MQBrokerException.class, () -> clients.send("levels", "a", 3)).getResponseCode());

        admin.run("updateBrokerConfig -c DefaultCluster -k messageDelayLevel -v", "1s 1h 2s")
                .has("update broker config success, " + broker.address());

        long before = System.currentTimeMillis();
        clients.send("levels", "b", 3);
        Inbox inbox = clients.consume("levels", "levels").await("b");
        assertTrue(System.currentTimeMillis() - before >= 2000, "the message was early");
        inbox.consumer().shutdown();
        broker.restart();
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
        Path elsewhere = broker.file("elsewhere");

        refusedUpdate("storePathRootDir", elsewhere.toString()).has("storePathRootDir");

        config().lacks(elsewhere.toString());
        assertFalse(Files.exists(elsewhere));
    }

    @Test
    void settingChangesOnlyToAValueThatCanBeApplied() throws Exception {
        admin.run("updateBrokerConfig -k fileReservedTime -v 48 -b", broker.address()).has("success");
        refusedUpdate("fileReservedTime", "soon").has("soon");
        refusedUpdate("sendMessageThreadPoolNums", "64").has("sendMessageThreadPoolNums");

        config().hasRow("fileReservedTime = 48").hasRow("brokerName = duemq");
    }

    private static Output refusedUpdate(String key, String value) throws Exception {
        Output output = admin.refused("updateBrokerConfig -k " + key + " -b " + broker.address() + " -v", value);
        return output.has("MQBrokerException").lacks("success");
    }

    private static Output config() throws Exception {
        return admin.run("getBrokerConfig -b", broker.address());
    }

    private static String setting(String key) throws Exception {
        List<String> row = config().row(key, "=");
        return String.join(" ", row.subList(2, row.size()));
    }

    private static long sendsCounted() throws Exception {
        return Long.parseLong(admin.run("brokerStatus -b", broker.address()).row("msgPutTotalTodayNow", ":").get(2));
    }
}
