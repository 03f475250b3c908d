package duemq.mqadmin;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Inbox;
import duemq.support.Await;
import org.junit.jupiter.api.Test;

/** resetOffsetByTime. */
@BrokerSettings("messageDelayLevel=1s")
class ResetOffsetTest extends AdminFixture {
    @Test
    void runningGroupGoesBack() throws Exception {
        long between = sendTwoApart("online");
        Inbox inbox = clients.consume("online", "online").await("old", "new");
        Await.until(() -> admin.run("consumerProgress -g online").hasRow("online", "duemq", 0, 2, 2));

        admin.run("resetOffsetByTime -g online -t online -s " + between).hasRow("duemq", 0, 1);

        inbox.await("old", "new", "new");
    }

    @Test
    void stoppedGroupGoesBackOrSkipsAhead() throws Exception {
        long between = sendTwoApart("offline");
        clients.consume("offline", "offline").await("old", "new").consumer().shutdown();
        Await.until(() -> admin.run("consumerProgress -g offline").hasRow("offline", "duemq", 0, 2, 2));

        admin.run("resetOffsetByTime -g offline -t offline -s " + between);
        admin.run("consumerProgress -g offline").hasRow("offline", "duemq", 0, 2, 1);
        clients.consume("offline", "offline").await("new").consumer().shutdown();

        clients.send("offline", "skipped");
        Await.until(() -> admin.run("consumerProgress -g offline").hasRow("offline", "duemq", 0, 3, 2));
        admin.run("resetOffsetByTime -g offline -t offline -s now");
        clients.send("offline", "latest");
        clients.consume("offline", "offline").await("latest");
    }

    /** Returns a time at which the second message was not yet released. */
    private static long sendTwoApart(String topic) throws Exception {
        admin.createTopic(topic, 1);
        clients.send(topic, "old");
        long between = System.currentTimeMillis() + 900;
        clients.send(topic, "new", 1);
        return between;
    }
}
