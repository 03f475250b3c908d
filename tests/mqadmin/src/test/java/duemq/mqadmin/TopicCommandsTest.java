package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.junit.jupiter.api.Test;

/** updateTopic, updateTopicPerm, deleteTopic, topicList, topicRoute and topicStatus. */
@BrokerSettings("messageDelayLevel=1s 1h 5s")
class TopicCommandsTest extends AdminFixture {
    @Test
    void updateTopicCreatesAndResizes() throws Exception {
        admin.createTopic("resized", 2);
        admin.run("topicList").hasRow("resized").hasRow("SCHEDULE_TOPIC_XXXX");

        admin.run("updateTopic -t resized -r 5 -w 3 -b", broker.address()).has("success");

        admin.run("topicRoute -t resized")
                .has(broker.address(), "\"readQueueNums\":5", "\"writeQueueNums\":3", "\"perm\":6");
    }

    @Test
    void systemTopicCannotBeChangedOrDeleted() throws Exception {
        admin.refused("updateTopic -c DefaultCluster -t SCHEDULE_TOPIC_XXXX -r 1 -w 1");
        admin.refused("deleteTopic -c DefaultCluster -t SCHEDULE_TOPIC_XXXX");
    }

    @Test
    void topicStatusCountsOnlyReleasedMessages() throws Exception {
        admin.createTopic("status", 2);
        clients.send("status", "pending", 2);
        clients.send("status", "plain");
        clients.send("status", "released", 1);

        Await.until(() -> {
            Output status = admin.run("topicStatus -t status").hasRow("duemq", 1, 0, 0);
            assertEquals(6, status.row("duemq", 0, 0, 2).size(), "the date and time of the last message");
        });
    }

    @Test
    void permissionsTakeEffect() throws Exception {
        admin.createTopic("guarded", 1);
        clients.send("guarded", "first");

        admin.run("updateTopicPerm -c DefaultCluster -t guarded -p 4").has("from 6 to 4");
        // The producer's route still says that it may write.
        assertEquals(16, assertThrows(MQBrokerException.class, () -> clients.send("guarded", "no")).getResponseCode());
        Await.until(() -> admin.run("printMsg -t guarded").has("BODY: first"));

        admin.run("updateTopicPerm -c DefaultCluster -t guarded -p 2").has("from 4 to 2");
        clients.send("guarded", "second");
        admin.refused("queryMsgByOffset -t guarded -b duemq -i 0 -o 0").has("CODE: 16");

        admin.run("updateTopicPerm -t guarded -p 6 -b", broker.address()).has("from 2 to 6");
        clients.consume("guarded", "guarded").await("first", "second");
    }

    @Test
    void deletedTopicsPendingMessagesNeverReachItsSuccessor() throws Exception {
        admin.createTopic("doomed", 1);
        clients.send("doomed", "old-plain");
        clients.send("doomed", "old-distant", 2);
        Await.until(() -> assertEquals(1, broker.pending("doomed")));
        clients.send("doomed", "old-soon", 3);

        admin.run("deleteTopic -c DefaultCluster -t doomed")
                .has("from cluster [DefaultCluster] success", "from NameServer success");

        admin.refused("topicRoute -t doomed").has("CODE: 17");
        admin.createTopic("doomed", 1);
        assertEquals(0, broker.pending("doomed"));
        assertEquals(0, clients.send("doomed", "new-plain").getQueueOffset());
        // A level keeps its order, so the old message would be ahead of this one.
        clients.send("doomed", "new-soon", 3);
        clients.consume("doomed", "doomed").await("new-plain", "new-soon");
        admin.run("topicStatus -t doomed").hasRow("duemq", 0, 0, 2);
    }
}
