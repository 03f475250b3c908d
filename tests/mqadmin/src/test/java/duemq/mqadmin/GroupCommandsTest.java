package duemq.mqadmin;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Inbox;
import duemq.support.Await;
import org.junit.jupiter.api.Test;

/** updateSubGroup and deleteSubGroup, on a broker where groups must be declared. */
@BrokerSettings({"messageDelayLevel=1s", "autoCreateSubscriptionGroup=false"})
class GroupCommandsTest extends AdminFixture {
    @Test
    void groupConsumesOnlyWhileItIsEnabled() throws Exception {
        admin.createTopic("held", 1);
        admin.run("updateSubGroup -c DefaultCluster -g witness").has("success");
        admin.run("updateSubGroup -c DefaultCluster -g held -s false").has("success");
        Inbox held = clients.consume("held", "held");
        Inbox witness = clients.consume("witness", "held");

        clients.send("held", "a");
        clients.send("held", "b", 1);
        witness.await("a", "b");
        held.await();

        admin.run("updateSubGroup -g held -s true -b", broker.address()).has("success");
        held.await("a", "b");
    }

    @Test
    void deletedGroupLosesItsOffsetsAndItsRetryTopic() throws Exception {
        admin.createTopic("left", 1);
        admin.run("updateSubGroup -c DefaultCluster -g leavers").has("success");
        clients.send("left", "a");
        clients.consume("leavers", "left").await("a").consumer().shutdown();
        clients.send("left", "b");
        Await.until(() -> admin.run("consumerProgress -g leavers").hasRow("left", "duemq", 0, 2, 1, 1));
        admin.refused("consumerConnection -g leavers").has("CODE: 206");

        admin.run("deleteSubGroup -c DefaultCluster -g leavers -r true").has("delete subscription group [leavers]");

        admin.run("topicList").lacks("%RETRY%leavers");
        admin.run("updateSubGroup -c DefaultCluster -g leavers").has("success");
        clients.consume("leavers", "left").await("a", "b");
    }
}
