package duemq.mqadmin;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.mqadmin.support.AdminFixture;
import duemq.mqadmin.support.BrokerSettings;
import duemq.mqadmin.support.Clients;
import duemq.mqadmin.support.Inbox;
import duemq.mqadmin.support.Output;
import duemq.support.Await;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.rocketmq.client.impl.MQClientManager;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/**
 * The calls that rocketmq-dashboard and rocketmq-exporter make through RocketMQ's admin library, and the commands
 * that report on a whole broker. All look at one scene: of four messages, three were consumed and one is pending.
 */
@BrokerSettings("messageDelayLevel=1s 1h")
class MonitoringTest extends AdminFixture {
    /** The exporter loses all of the broker's figures if one of these is not a whole number. */
    private static final String WHOLE_NUMBERS = """
            bootTimestamp brokerVersion commitLogMaxOffset commitLogMinOffset dispatchBehindBytes dispatchMaxBuffer
            earliestMessageTimeStamp getMessageEntireTimeMax pageCacheLockTimeMills remainTransientStoreBufferNumbs
            msgGetTotalTodayMorning msgGetTotalTodayNow msgGetTotalYesterdayMorning startAcceptSendRequestTimeStamp
            msgPutTotalTodayMorning msgPutTotalTodayNow msgPutTotalYesterdayMorning
            putMessageEntireTimeMax putMessageSizeTotal putMessageTimesTotal
            pullThreadPoolQueueCapacity pullThreadPoolQueueHeadWaitTimeMills pullThreadPoolQueueSize
            queryThreadPoolQueueCapacity queryThreadPoolQueueHeadWaitTimeMills queryThreadPoolQueueSize
            sendThreadPoolQueueCapacity sendThreadPoolQueueHeadWaitTimeMills sendThreadPoolQueueSize""";
    private static final List<String> TIME_BUCKETS = List.of("<=0ms", "0~10ms", "10~50ms", "50~100ms", "100~200ms",
            "200~500ms", "500ms~1s", "1~2s", "2~3s", "3~4s", "4~5s", "5~10s", "10s~");

    private static DefaultMQAdminExt library;
    private static long startedMillis;
    /** The runtime stats from just after the scene was set, while its traffic was in the last minute. */
    private static Map<String, String> stats;

    @BeforeAll
    @SuppressWarnings("deprecation") // Only sendMessageBack can fail one message and choose its retry's level.
    static void setTheScene() throws Exception {
        startedMillis = System.currentTimeMillis();
        library = new DefaultMQAdminExt();
        library.setInstanceName("monitoring");
        library.setNamesrvAddr(broker.nameServer());
        library.start();
        admin.createTopic("orders", 1);
        Inbox inbox = clients.consume("closers", "orders");
        clients.send("orders", "a");
        String secondId = clients.send("orders", "b").getOffsetMsgId();
        clients.send("orders", "released", 1);
        clients.send("orders", "pending", 2);
        inbox.await("a", "b", "released");
        stats = library.fetchBrokerRuntimeStats(broker.address()).getTable();

        MessageExt failed = library.viewMessage("orders", secondId);
        inbox.consumer().sendMessageBack(failed, 2, "duemq");
    }

    @AfterAll
    static void stopTheLibrary() {
        library.shutdown();
    }

    @Test
    void runtimeStatsHaveEveryNumberThatTheExporterParses() {
        for (String key : WHOLE_NUMBERS.split("\\s+")) {
            assertNotNull(stats.get(key), key);
            assertTrue(stats.get(key).matches("\\d+"), key + " is " + stats.get(key));
        }
        assertEquals(List.of(4L, 4L, 3L),
                List.of(whole("putMessageTimesTotal"), whole("msgPutTotalTodayNow"), whole("msgGetTotalTodayNow")));
        assertEquals(whole("putMessageSizeTotal") / 4.0, decimal("putMessageAverageSize"), 0.1);
        assertTrue(whole("commitLogMaxOffset") - whole("commitLogMinOffset") > whole("putMessageSizeTotal"));
        assertTrue(whole("earliestMessageTimeStamp") >= startedMillis);
        assertTrue(stats.get("remainHowManyDataToFlush").matches("\\d+ B"));
    }

    @Test
    void runtimeStatsHaveTheDisksSize() throws Exception {
        String[] words = stats.get("commitLogDirCapacity").split(" ");

        assertEquals(List.of("B,", "B."), List.of(words[3], words[7]));
        assertEquals(Files.getFileStore(broker.file("store")).getTotalSpace(), Long.parseLong(words[2]));
        assertTrue(Long.parseLong(words[6]) < Long.parseLong(words[2]));
        assertTrue(decimal("commitLogDiskRatio") > 0);
        assertEquals(decimal("commitLogDiskRatio"), decimal("consumeQueueDiskRatio"), 0.011);
    }

    @Test
    void runtimeStatsHaveThreeWindowsOfEachRate() {
        assertEquals(4 / 60.0, rates("putTps")[1], 0.015);
        assertEquals(3 / 60.0, rates("getTransferredTps")[1], 0.015);
        assertTrue(rates("getFoundTps")[1] > 0);
        assertEquals(rates("getFoundTps")[1] + rates("getMissTps")[1], rates("getTotalTps")[1], 0.015);
    }

    @Test
    void runtimeStatsTimeEverySend() {
        String histogram = stats.get("putMessageDistributeTime");
        var buckets = Pattern.compile("\\[(\\S+)]:(\\d+)").matcher(histogram).results().toList();

        assertEquals(TIME_BUCKETS, buckets.stream().map(bucket -> bucket.group(1)).toList());
        assertEquals(4, buckets.stream().mapToInt(bucket -> Integer.parseInt(bucket.group(2))).sum());
        assertEquals(whole("putMessageEntireTimeMax"), decimal("putLatency999"), 1.0);
        assertTrue(decimal("putLatency99") <= decimal("putLatency999"));
    }

    @Test
    void ratesOfTheBrokerTheTopicAndTheGroupCountTheScene() throws Exception {
        assertEquals(5, counted("BROKER_PUT_NUMS", "DefaultCluster"), "with the retry");
        assertEquals(3, counted("BROKER_GET_NUMS", "DefaultCluster"));
        assertEquals(3, counted("TOPIC_PUT_NUMS", "orders"));
        assertEquals(3, counted("GROUP_GET_NUMS", "orders@closers"));
        assertEquals(1, counted("SNDBCK_PUT_NUMS", "orders@closers"));
        assertTrue(counted("TOPIC_PUT_SIZE", "orders") > 0);
        assertEquals(counted("TOPIC_PUT_SIZE", "orders"), counted("GROUP_GET_SIZE", "orders@closers"));
    }

    @Test
    void dashboardCanOpenEverySystemTopic() throws Exception {
        var client = MQClientManager.getInstance().getOrCreateMQClientInstance(library).getMQClientAPIImpl();
        Set<String> systemTopics = client.getSystemTopicList(20_000).getTopicList();

        assertTrue(systemTopics.containsAll(List.of("SCHEDULE_TOPIC_XXXX", "DefaultCluster")), systemTopics::toString);
        assertFalse(systemTopics.contains("orders"));
        for (String topic : systemTopics) {
            assertNotNull(library.examineTopicStats(topic), topic);
        }
    }

    @Test
    void producerListsWhoIsConnected() throws Exception {
        Await.until(() -> {
            var producers = library.getAllProducerInfo(broker.address()).getData().get(Clients.PRODUCER_GROUP);
            assertNotNull(producers);
            assertTrue(producers.get(0).getLastUpdateTimestamp() >= startedMillis);
        });

        admin.run("producer -b", broker.address()).has("producer group (shop) instance", clients.producerId(), "JAVA");
    }

    @Test
    void brokerConsumeStatsHasEachGroupsOffsets() throws Exception {
        // The consumer would commit this itself, within ten seconds.
        library.updateConsumeOffset(broker.address(), "closers", new MessageQueue("orders", "duemq", 0), 3);

        Await.until(() -> {
            Output offsets = admin.run("brokerConsumeStats -b", broker.address());
            offsets.hasRow("orders", "closers", "duemq", 0, 3, 3, 0).has("Diff Total: 0");
        });

        admin.run("brokerConsumeStats -o true -b", broker.address()).lacks("orders");
    }

    @Test
    void exportsHaveTheApplicationsTopicsGroupsAndRates() throws Exception {
        String directory = Files.createDirectories(broker.file("export")).toString();

        admin.run("exportMetadata -c DefaultCluster -f", directory).has("success");
        admin.run("exportMetrics -c DefaultCluster -f", directory).has("success");

        String metadata = Files.readString(broker.file("export/metadata.json"));
        assertTrue(metadata.contains("\"orders\"") && metadata.contains("\"closers\""), metadata);
        assertFalse(metadata.contains("%RETRY%"), metadata);
        String metrics = Files.readString(broker.file("export/metrics.json")).replaceAll("\\s", "");
        assertTrue(metrics.contains("\"topicSize\":1") && metrics.contains("\"scheduleOneDayInNum\":3"), metrics);
    }

    private static long counted(String name, String key) throws Exception {
        return library.viewBrokerStatsData(broker.address(), name, key).getStatsHour().getSum();
    }

    private static long whole(String key) {
        return Long.parseLong(stats.get(key));
    }

    private static double decimal(String key) {
        return Double.parseDouble(stats.get(key));
    }

    private static double[] rates(String key) {
        double[] rates = Arrays.stream(stats.get(key).split(" ")).mapToDouble(Double::parseDouble).toArray();
        assertEquals(3, rates.length, key);
        return rates;
    }
}
