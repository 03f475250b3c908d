package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The queries, printMsg, consumeMessage and sendMessage. */
@BrokerSettings("messageDelayLevel=1s")
class MessageCommandsTest extends AdminFixture {
    private static SendResult plain;
    private static SendResult delayed;
    private static long between;

    @BeforeAll
    static void storeTwoOrders() throws Exception {
        admin.createTopic("orders", 2);
        plain = clients.send("orders", "order-1");
        between = System.currentTimeMillis() + 900;
        delayed = clients.send("orders", "order-2", 1);
        Await.until(() -> admin.run("queryMsgByKey -t orders -k order-2").hasRow(delayed.getMsgId(), 0, 1));
    }

    @Test
    void queryMsgByIdShowsTheWholeMessage() throws Exception {
        admin.queryMsgById("orders", plain.getOffsetMsgId())
                .hasRow("OffsetID:", plain.getOffsetMsgId())
                .hasRow("Topic: orders")
                .hasRow("Tags: [unpaid]")
                .hasRow("Keys: [order-1]")
                .hasRow("Queue ID: 0")
                .hasRow("Queue Offset: 0")
                .hasRow("Store Host:", broker.address())
                .has("UNIQ_KEY=" + plain.getMsgId())
                .hasBody("order-1");
    }

    @Test
    void queryMsgByUniqueKeyFindsPlainAndReleasedMessages() throws Exception {
        admin.run("queryMsgByUniqueKey -t orders -i", plain.getMsgId()).hasBody("order-1");
        admin.run("queryMsgByUniqueKey -t orders -i", delayed.getMsgId())
                .hasRow("Topic: orders")
                .hasRow("Queue Offset: 1")
                .hasBody("order-2");
    }

    @Test
    void queryMsgByKeyFindsOnlyThatKey() throws Exception {
        admin.run("queryMsgByKey -t orders -k order-1").hasRow(plain.getMsgId(), 0, 0).lacks(delayed.getMsgId());
        admin.refused("queryMsgByKey -t orders -k order-3").has("no message");
    }

    @Test
    void queryMsgByOffsetGivesAnIdThatFindsTheReleasedMessage() throws Exception {
        Output found = admin.run("queryMsgByOffset -t orders -b duemq -i 0 -o 1").hasBody("order-2");

        admin.queryMsgById("orders", found.row("OffsetID:").get(1)).hasRow("Topic: orders").hasBody("order-2");
    }

    @Test
    void printMsgGoesByTheTimeOfRelease() throws Exception {
        assertEquals(List.of("order-1", "order-2"), bodies(admin.run("printMsg -t orders")));
        assertEquals(List.of("order-2"), bodies(admin.run("printMsg -t orders -b " + between)));
    }

    @Test
    void consumeMessageReadsATopicOrPartOfAQueue() throws Exception {
        assertEquals(List.of("order-1", "order-2"), bodies(admin.run("consumeMessage -t orders")));
        assertEquals(List.of("order-2"), bodies(admin.run("consumeMessage -t orders -b duemq -i 0 -o 1 -c 1")));
    }

    @Test
    void sendMessageCreatesItsTopicAndReachesAConsumer() throws Exception {
        admin.run("sendMessage -t manual -p hello -c unpaid").has("SEND_OK");
        admin.run("sendMessage -t manual -p again -c unpaid -b duemq -i 1").hasRow("duemq", 1, "SEND_OK");

        clients.consume("readers", "manual").await("hello", "again");
    }

    private static List<String> bodies(Output output) {
        return output.all("BODY: (\\S+)");
    }
}
