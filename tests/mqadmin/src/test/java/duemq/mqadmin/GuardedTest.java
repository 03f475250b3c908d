package duemq.mqadmin;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.mqadmin.support.MqAdmin;
import duemq.support.Await;
import duemq.support.Broker;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.netty.TlsSystemConfig;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Signed requests and TLS, from mqadmin and from the Java client that comes with it. */
class GuardedTest {
    private static final String RULES = """
            accounts:
            - accessKey: operator
              secretKey: operator-secret
              admin: true
            - accessKey: shop-app
              secretKey: shop-app-secret
              topicPerms: [orders=PUB|SUB]
              groupPerms: [closers=SUB]
            """;
    /** An authority signs the certificates of the broker and of the client. */
    private static final String CERTIFICATES = """
            new() { openssl req -x509 -newkey rsa:2048 -nodes -subj "/CN=$1" -keyout "$1.key" -out "$1.pem" "${@:2}"; }
            new authority
            for name in broker client; do
                new $name -CA authority.pem -CAkey authority.key -addext basicConstraints=CA:false
            done
            """;

    @RegisterExtension
    static final Broker BROKER = new Broker("messageDelayLevel=1s", "aclEnable=true",
            "tls.server.certPath=broker.pem", "tls.server.keyPath=broker.key",
            "tls.server.trustCertPath=authority.pem", "tls.server.need.client.auth=require")
            .prepared(GuardedTest::writeFiles);
    static final MqAdmin ADMIN = new MqAdmin(BROKER);

    private static void writeFiles(Path directory) throws IOException, InterruptedException {
        Files.writeString(directory.resolve("plain_acl.yml"), RULES);
        var shell = new ProcessBuilder("bash", "-ec", CERTIFICATES).directory(directory.toFile());
        assertEquals(0, shell.redirectError(ProcessBuilder.Redirect.DISCARD).start().waitFor());
    }

    @BeforeAll
    static void trustTheAuthority() {
        TlsSystemConfig.tlsTestModeEnable = false;
        TlsSystemConfig.tlsClientAuthServer = true;
        TlsSystemConfig.tlsClientTrustCertPath = BROKER.file("authority.pem").toString();
        TlsSystemConfig.tlsClientCertPath = BROKER.file("client.pem").toString();
        TlsSystemConfig.tlsClientKeyPath = BROKER.file("client.key").toString();
    }

    @AfterAll
    static void signNoMore() throws IOException {
        Files.deleteIfExists(toolsFile());
    }

    private static Path toolsFile() {
        return Path.of(System.getProperty("rocketmq.home.dir", System.getenv("ROCKETMQ_HOME")), "conf", "tools.yml");
    }

    private static void signAs(String account) throws IOException {
        Files.writeString(toolsFile(), "accessKey: " + account + "\nsecretKey: " + account + "-secret\n");
    }

    private static RPCHook hook(String account) {
        return new AclClientRPCHook(new SessionCredentials(account, account + "-secret"));
    }

    private static <T extends ClientConfig> T overTls(T client) {
        client.setNamesrvAddr(BROKER.nameServer());
        client.setInstanceName(UUID.randomUUID().toString());
        client.setUseTLS(true);
        return client;
    }

    @Test
    void mqadminNeedsAnAdminToChangeThings() throws Exception {
        String create = "updateTopic -t wages -b " + BROKER.address();
        Files.deleteIfExists(toolsFile());
        ADMIN.refused(create).has("the request is not signed");
        signAs("shop-app");
        ADMIN.refused(create).has("is not an admin");
        signAs("operator");
        ADMIN.run(create).has("success");
        ADMIN.run("clusterList").has(BROKER.address());
        ADMIN.run("getBrokerConfig -b " + BROKER.address()).has("messageDelayLevel").lacks("secret");
        signAs("shop-app");
        ADMIN.refused("topicStatus -t wages").has("on the topic \"wages\"");
    }

    @Test
    void signedClientsSendRetryAndLookUpOverTls() throws Exception {
        signAs("operator");
        ADMIN.createTopic("orders", 2);
        var producer = overTls(new DefaultMQProducer("shop", hook("shop-app")));
        var consumer = overTls(
                new DefaultMQPushConsumer("closers", hook("shop-app"), new AllocateMessageQueueAveragely()));
        List<Integer> attempts = new CopyOnWriteArrayList<>();
        consumer.subscribe("orders", "*");
        consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) -> {
            attempts.add(messages.get(0).getReconsumeTimes());
            return attempts.size() == 1
                    ? ConsumeConcurrentlyStatus.RECONSUME_LATER
                    : ConsumeConcurrentlyStatus.CONSUME_SUCCESS;
        });
        try {
            producer.setSendMsgTimeout(15_000);
            producer.start();
            consumer.start();
            var message = new Message("orders", "订单", "42", "close order".getBytes(UTF_8));
            message.setDelayTimeLevel(1);
            SendResult sent = producer.send(message);
            Await.until(() -> assertEquals(List.of(0, 1), attempts));
            ADMIN.run("queryMsgByUniqueKey -t orders -i " + sent.getMsgId()).hasBody("close order");

            Throwable denied = assertThrows(Exception.class, () -> producer.send(new Message("other", new byte[1])));
            assertTrue(denied.getCause().getMessage().contains("has no PUB on the topic"), denied::toString);
        } finally {
            consumer.shutdown();
            producer.shutdown();
        }
    }
}
