package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.MqAdmin;
import duemq.support.Await;
import org.junit.jupiter.api.Test;

/** setConsumeMode, which only 5.x has. */
@BrokerSettings("messageDelayLevel=1s")
class ConsumeModeTest extends AdminFixture {
    @Test
    void aGroupPopsOnceItIsToldTo() throws Exception {
        assumeFalse(MqAdmin.IS_4);
        admin.createTopic("popped", 1);
        admin.run("setConsumeMode -c DefaultCluster -t popped -g poppers -m POP -q 8").has("success");
        Inbox inbox = clients.consumeAsTheBrokerSays("poppers", "popped");
        clients.send("popped", "a");
        clients.send("popped", "b", 1);
        inbox.await("a", "b");
        Await.until(() -> admin.run("consumerProgress -g poppers").hasRow("popped", "duemq", 0, 2, 2, 0));
        assertEquals(2, inbox.poppedCount());

        admin.refused("setConsumeMode -t unknown -g poppers -m POP -b", broker.address()).has("CODE: 17");
        admin.refused("setConsumeMode -t %RETRY%poppers -g poppers -m POP -b", broker.address()).has("CODE: 16");
    }
}
