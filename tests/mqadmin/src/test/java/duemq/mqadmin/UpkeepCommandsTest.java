package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.MqAdmin;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** Write permissions, the three commands that clean, ordered topics, attributes, and lists of topics and groups. */
@BrokerSettings("messageDelayLevel=1s 1h")
class UpkeepCommandsTest extends AdminFixture {
    @Test
    void wipedWritePermissionLeavesRoutesReadOnlyUntilItIsAdded() throws Exception {
        admin.createTopic("drained", 1);

        admin.run("wipeWritePerm -b duemq").has("OK");
        admin.run("topicRoute -t drained").has("\"perm\":4");

        admin.run("addWritePerm -b duemq").has("OK");
        admin.run("topicRoute -t drained").has("\"perm\":6");
    }

    @Test
    void cleaningLeavesWhatHasNotExpired() throws Exception {
        admin.createTopic("kept", 1);
        clients.send("kept", "plain");
        clients.send("kept", "pending", 2);

        admin.run("deleteExpiredCommitLog -c DefaultCluster").has("success");
        admin.run("cleanExpiredCQ -c DefaultCluster").has("success");
        admin.run("cleanUnusedTopic -c DefaultCluster").has("success");

        admin.run("topicStatus -t kept").hasRow("duemq", 0, 0, 1);
        assertEquals(1, broker.pending("kept"));
    }

    @Test
    void orderedTopicIsListedWithItsQueues() throws Exception {
        admin.run("updateTopic -c DefaultCluster -t ledger -r 3 -w 3 -o true").has("orderConf=[duemq:3]");

        admin.refused("updateOrderConf -m put -t ledger -v duemq:5").has("has 3 here");
        admin.run("updateOrderConf -m get -t ledger").has("orderConf=[duemq:3]");
        assertTrue(exportedMetadata().contains("\"order\":true"));
    }

    @Test
    void listOfTopicsKeepsTheirTypesAndOtherAttributesAreRefused() throws Exception {
        assumeFalse(MqAdmin.IS_4, "4.x has no lists and no attributes");
        Path list = Files.writeString(broker.file("topics.json"), """
                [{"topicName": "first", "readQueueNums": 7, "writeQueueNums": 7},
                 {"topicName": "second", "attributes": {"+message.type": "DELAY", "+cleanup.policy": "DELETE"}}]""");

        admin.run("updateTopicList -b " + broker.address() + " -f", list.toString()).has("success");
        admin.refused("updateTopic -c DefaultCluster -t second -a +cleanup.policy=COMPACTION").has("only be DELETE");

        String metadata = exportedMetadata();
        assertTrue(metadata.contains("\"readQueueNums\":7"), metadata);
        assertTrue(metadata.contains("\"message.type\":\"DELAY\""), metadata);
    }

    @Test
    void listOfGroupsKeepsTheirRetryPolicies() throws Exception {
        assumeFalse(MqAdmin.IS_4, "4.x has no lists and no retry policies");
        Path list = Files.writeString(broker.file("groups.json"), """
                [{"groupName": "patient", "retryMaxTimes": 33},
                 {"groupName": "hasty", "groupRetryPolicy": {"customizedRetryPolicy": {"next": [7, 9000]}}}]""");

        admin.run("updateSubGroupList -b " + broker.address() + " -f", list.toString()).has("success");

        String metadata = exportedMetadata();
        assertTrue(metadata.contains("\"retryMaxTimes\":33") && metadata.contains("[7,9000]"), metadata);
    }

    /** Without white space. */
    private static String exportedMetadata() throws Exception {
        Path directory = Files.createDirectories(broker.file("export"));
        admin.run("exportMetadata -c DefaultCluster -f", directory.toString());
        return Files.readString(directory.resolve("metadata.json")).replaceAll("\\s", "");
    }
}
