package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.MqAdmin;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import duemq.support.Broker;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** updateTopic, updateTopicPerm, deleteTopic, topicList, topicRoute and topicStatus. */
class TopicCommandsTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s 1h 5s");
    @RegisterExtension
    @Order(2)
    static final Clients CLIENTS = new Clients(BROKER);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    @Test
    void updateTopicCreatesAndResizes() throws Exception {
        ADMIN.createTopic("resized", 2);
        ADMIN.run("topicList").hasRow("resized").hasRow("SCHEDULE_TOPIC_XXXX");

        ADMIN.run("updateTopic -t resized -r 5 -w 3 -b", BROKER.address()).has("success");

        ADMIN.run("topicRoute -t resized")
                .has(BROKER.address(), "\"readQueueNums\":5", "\"writeQueueNums\":3", "\"perm\":6");
    }

    @Test
    void systemTopicCannotBeChangedOrDeleted() throws Exception {
        ADMIN.refused("updateTopic -c DefaultCluster -t SCHEDULE_TOPIC_XXXX -r 1 -w 1");
        ADMIN.refused("deleteTopic -c DefaultCluster -t SCHEDULE_TOPIC_XXXX");
    }

    @Test
    void topicStatusCountsOnlyReleasedMessages() throws Exception {
        ADMIN.createTopic("status", 2);
        CLIENTS.send("status", "pending", 2);
        CLIENTS.send("status", "plain");
        CLIENTS.send("status", "released", 1);

        Await.until(() -> {
            Output status = ADMIN.run("topicStatus -t status").hasRow("duemq", 1, 0, 0);
            assertEquals(6, status.row("duemq", 0, 0, 2).size(), "the date and time of the last message");
        });
    }

    @Test
    void permissionsTakeEffect() throws Exception {
        ADMIN.createTopic("guarded", 1);
        CLIENTS.send("guarded", "first");

        ADMIN.run("updateTopicPerm -c DefaultCluster -t guarded -p 4").has("from 6 to 4");
        // The producer's route still says that it may write.
        assertEquals(16, assertThrows(MQBrokerException.class, () -> CLIENTS.send("guarded", "no")).getResponseCode());
        Await.until(() -> ADMIN.run("printMsg -t guarded").has("BODY: first"));

        ADMIN.run("updateTopicPerm -c DefaultCluster -t guarded -p 2").has("from 4 to 2");
        CLIENTS.send("guarded", "second");
        ADMIN.refused("queryMsgByOffset -t guarded -b duemq -i 0 -o 0").has("CODE: 16");

        ADMIN.run("updateTopicPerm -t guarded -p 6 -b", BROKER.address()).has("from 2 to 6");
        CLIENTS.consume("guarded", "guarded").await("first", "second");
    }

    @Test
    void deletedTopicsPendingMessagesNeverReachItsSuccessor() throws Exception {
        ADMIN.createTopic("doomed", 1);
        CLIENTS.send("doomed", "old-plain");
        CLIENTS.send("doomed", "old-distant", 2);
        Await.until(() -> assertEquals(1, BROKER.pending("doomed")));
        CLIENTS.send("doomed", "old-soon", 3);

        ADMIN.run("deleteTopic -c DefaultCluster -t doomed")
                .has("from cluster [DefaultCluster] success", "from NameServer success");

        ADMIN.refused("topicRoute -t doomed").has("CODE: 17");
        ADMIN.createTopic("doomed", 1);
        assertEquals(0, BROKER.pending("doomed"));
        assertEquals(0, CLIENTS.send("doomed", "new-plain").getQueueOffset());
        // A level keeps its order, so the old message would be ahead of this one.
        CLIENTS.send("doomed", "new-soon", 3);
        CLIENTS.consume("doomed", "doomed").await("new-plain", "new-soon");
        ADMIN.run("topicStatus -t doomed").hasRow("duemq", 0, 0, 2);
    }
}
