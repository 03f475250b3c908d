package duemq.mqadmin;

import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.MqAdmin;
import duemq.support.Await;
import duemq.support.Broker;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** resetOffsetByTime. */
class ResetOffsetTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s");
    @RegisterExtension
    @Order(2)
    static final Clients CLIENTS = new Clients(BROKER);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    @Test
    void runningGroupGoesBack() throws Exception {
        long between = sendTwoApart("online");
        Inbox inbox = CLIENTS.consume("online", "online").await("old", "new");
        Await.until(() -> ADMIN.run("consumerProgress -g online").hasRow("online", "duemq", 0, 2, 2));

        ADMIN.run("resetOffsetByTime -g online -t online -s " + between).hasRow("duemq", 0, 1);

        inbox.await("old", "new", "new");
    }

    @Test
    void stoppedGroupGoesBackOrSkipsAhead() throws Exception {
        long between = sendTwoApart("offline");
        CLIENTS.consume("offline", "offline").await("old", "new").consumer().shutdown();
        Await.until(() -> ADMIN.run("consumerProgress -g offline").hasRow("offline", "duemq", 0, 2, 2));

        ADMIN.run("resetOffsetByTime -g offline -t offline -s " + between);
        ADMIN.run("consumerProgress -g offline").hasRow("offline", "duemq", 0, 2, 1);
        CLIENTS.consume("offline", "offline").await("new").consumer().shutdown();

        CLIENTS.send("offline", "skipped");
        Await.until(() -> ADMIN.run("consumerProgress -g offline").hasRow("offline", "duemq", 0, 3, 2));
        ADMIN.run("resetOffsetByTime -g offline -t offline -s now");
        CLIENTS.send("offline", "latest");
        CLIENTS.consume("offline", "offline").await("latest");
    }

    /** Returns a time at which the second message was not yet released. */
    private static long sendTwoApart(String topic) throws Exception {
        ADMIN.createTopic(topic, 1);
        CLIENTS.send(topic, "old");
        long between = System.currentTimeMillis() + 900;
        CLIENTS.send(topic, "new", 1);
        return between;
    }
}
