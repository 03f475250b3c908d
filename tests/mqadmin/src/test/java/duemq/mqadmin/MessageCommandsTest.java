package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.MqAdmin;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import duemq.support.Broker;
import java.util.List;
import org.apache.rocketmq.client.producer.SendResult;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The queries, printMsg, consumeMessage and sendMessage. */
class MessageCommandsTest {
    @RegisterExtension
    @Order(1)
    static final Broker BROKER = new Broker("messageDelayLevel=1s");
    @RegisterExtension
    @Order(2)
    static final Clients CLIENTS = new Clients(BROKER);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    private static SendResult plain;
    private static SendResult delayed;
    private static long between;

    @BeforeAll
    static void storeTwoOrders() throws Exception {
        ADMIN.createTopic("orders", 2);
        plain = CLIENTS.send("orders", "order-1");
        between = System.currentTimeMillis() + 900;
        delayed = CLIENTS.send("orders", "order-2", 1);
        Await.until(() -> ADMIN.run("queryMsgByKey -t orders -k order-2").hasRow(delayed.getMsgId(), 0, 1));
    }

    @Test
    void queryMsgByIdShowsTheWholeMessage() throws Exception {
        ADMIN.queryMsgById("orders", plain.getOffsetMsgId())
                .hasRow("OffsetID:", plain.getOffsetMsgId())
                .hasRow("Topic: orders")
                .hasRow("Tags: [unpaid]")
                .hasRow("Keys: [order-1]")
                .hasRow("Queue ID: 0")
                .hasRow("Queue Offset: 0")
                .hasRow("Store Host:", BROKER.address())
                .has("UNIQ_KEY=" + plain.getMsgId())
                .hasBody("order-1");
    }

    @Test
    void queryMsgByUniqueKeyFindsPlainAndReleasedMessages() throws Exception {
        ADMIN.run("queryMsgByUniqueKey -t orders -i", plain.getMsgId()).hasBody("order-1");
        ADMIN.run("queryMsgByUniqueKey -t orders -i", delayed.getMsgId())
                .hasRow("Topic: orders")
                .hasRow("Queue Offset: 1")
                .hasBody("order-2");
    }

    @Test
    void queryMsgByKeyFindsOnlyThatKey() throws Exception {
        ADMIN.run("queryMsgByKey -t orders -k order-1").hasRow(plain.getMsgId(), 0, 0).lacks(delayed.getMsgId());
        ADMIN.refused("queryMsgByKey -t orders -k order-3").has("no message");
    }

    @Test
    void queryMsgByOffsetGivesAnIdThatFindsTheReleasedMessage() throws Exception {
        Output found = ADMIN.run("queryMsgByOffset -t orders -b duemq -i 0 -o 1").hasBody("order-2");

        ADMIN.queryMsgById("orders", found.row("OffsetID:").get(1)).hasRow("Topic: orders").hasBody("order-2");
    }

    @Test
    void printMsgGoesByTheTimeOfRelease() throws Exception {
        assertEquals(List.of("order-1", "order-2"), bodies(ADMIN.run("printMsg -t orders")));
        assertEquals(List.of("order-2"), bodies(ADMIN.run("printMsg -t orders -b " + between)));
    }

    @Test
    void consumeMessageReadsATopicOrPartOfAQueue() throws Exception {
        assertEquals(List.of("order-1", "order-2"), bodies(ADMIN.run("consumeMessage -t orders")));
        assertEquals(List.of("order-2"), bodies(ADMIN.run("consumeMessage -t orders -b duemq -i 0 -o 1 -c 1")));
    }

    @Test
    void sendMessageCreatesItsTopicAndReachesAConsumer() throws Exception {
        ADMIN.run("sendMessage -t manual -p hello -c unpaid").has("SEND_OK");
        ADMIN.run("sendMessage -t manual -p again -c unpaid -b duemq -i 1").hasRow("duemq", 1, "SEND_OK");

        CLIENTS.consume("readers", "manual").await("hello", "again");
    }

    private static List<String> bodies(Output output) {
        return output.all("BODY: (\\S+)");
    }
}
