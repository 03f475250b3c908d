package duemq.mqadmin;

import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.MqAdmin;
import duemq.support.Await;
import duemq.support.Broker;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** updateSubGroup and deleteSubGroup, on a broker where groups must be declared. */
class GroupCommandsTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s", "autoCreateSubscriptionGroup=false");
    @RegisterExtension
    @Order(2)
    static final Clients CLIENTS = new Clients(BROKER);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    @Test
    void groupConsumesOnlyWhileItIsEnabled() throws Exception {
        ADMIN.createTopic("held", 1);
        ADMIN.run("updateSubGroup -c DefaultCluster -g witness").has("success");
        ADMIN.run("updateSubGroup -c DefaultCluster -g held -s false").has("success");
        Inbox held = CLIENTS.consume("held", "held");
        Inbox witness = CLIENTS.consume("witness", "held");

        CLIENTS.send("held", "a");
        CLIENTS.send("held", "b", 1);
        witness.await("a", "b");
        held.await();

        ADMIN.run("updateSubGroup -g held -s true -b", BROKER.address()).has("success");
        held.await("a", "b");
    }

    @Test
    void deletedGroupLosesItsOffsetsAndItsRetryTopic() throws Exception {
        ADMIN.createTopic("left", 1);
        ADMIN.run("updateSubGroup -c DefaultCluster -g leavers").has("success");
        CLIENTS.send("left", "a");
        CLIENTS.consume("leavers", "left").await("a").consumer().shutdown();
        CLIENTS.send("left", "b");
        Await.until(() -> ADMIN.run("consumerProgress -g leavers").hasRow("left", "duemq", 0, 2, 1, 1));
        ADMIN.refused("consumerConnection -g leavers").has("CODE: 206");

        ADMIN.run("deleteSubGroup -c DefaultCluster -g leavers -r true").has("delete subscription group [leavers]");

        ADMIN.run("topicList").lacks("%RETRY%leavers");
        ADMIN.run("updateSubGroup -c DefaultCluster -g leavers").has("success");
        CLIENTS.consume("leavers", "left").await("a", "b");
    }
}
