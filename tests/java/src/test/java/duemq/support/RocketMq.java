package duemq.support;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.net.NetworkInterface;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.rocketmq.client.ClientConfig;

/** Apache RocketMQ's name server and broker, from the class path of the tests. */
public final class RocketMq implements Server {
    private static final List<String> TUNING = List.of(
            // What duemq always has on.
            "enablePropertyFilter=true",
            "recallMessageEnable=true",
            // It would refuse sends on a busy machine or a well-filled disk.
            "brokerFastFailureEnable=false",
            "osPageCacheBusyTimeOutMills=60000",
            "diskSpaceWarningLevelRatio=99",
            // It would check back on transactions that have just ended.
            "transactionOpBatchInterval=100",
            "mappedFileSizeCommitLog=16777216",
            "mappedFileSizeConsumeQueue=60000",
            "maxHashSlotNum=10000",
            "maxIndexNum=100000");

    private final Endpoint endpoint = Endpoint.ipv4();
    private final List<String> settings;
    private final List<Process> processes = new ArrayList<>();
    private Path directory;

    public RocketMq(List<String> settings) {
        this.settings = settings;
    }

    @Override
    public void open(String name) throws Exception {
        directory = Files.createTempDirectory("rocketmq-java-");
        for (NetworkInterface device : NetworkInterface.networkInterfaces().toList()) {
            assertTrue(device.isLoopback(), "RocketMQ listens everywhere, so it needs a network with loopback only");
        }
        becomeTheFallback();
        launch(name, "namesrv.NamesrvStartup", List.of("listenPort=" + endpoint.nameServerPort()));
        List<String> lines = new ArrayList<>(settings);
        lines.addAll(TUNING);
        lines.add("brokerName=" + Broker.NAME);
        lines.add("namesrvAddr=" + nameServer());
        lines.add("brokerIP1=" + endpoint.host());
        lines.add("brokerIP2=" + endpoint.host());
        lines.add("listenPort=" + endpoint.brokerPort());
        launch(name, "broker.BrokerStartup", lines);
    }

    @Override
    public String nameServer() {
        return endpoint.nameServer();
    }

    /** The scenarios would wait 30 s for a new group's retry topic, or for a changed subscription to be known. */
    @Override
    public void adjust(ClientConfig client) {
        client.setPollNameServerInterval(1_000);
        client.setHeartbeatBrokerInterval(2_000);
    }

    /** An orderly stop takes many seconds to save what is about to be deleted. */
    @Override
    public void close() throws IOException {
        processes.forEach(process -> Processes.exitCode(process.destroyForcibly()));
        Processes.deleteTree(directory);
    }

    private void launch(String name, String main, List<String> lines) throws Exception {
        Path configuration = Files.write(directory.resolve(main + ".conf"), lines);
        Path log = Processes.log(name + "-" + main);
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        for (String inner : List.of("java.nio", "sun.nio.ch", "jdk.internal.misc", "jdk.internal.ref")) {
            command.add("--add-opens=java.base/" + inner + "=ALL-UNNAMED");
        }
        command.addAll(List.of("-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"));
        command.addAll(List.of("-Duser.home=" + directory, "-Drocketmq.home.dir=" + directory));
        command.addAll(List.of("-cp", System.getProperty("java.class.path")));
        command.addAll(List.of("org.apache.rocketmq." + main, "-c", configuration.toString()));
        Process process = new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()).start();
        processes.add(Processes.endingWithThisJvm(process));
        Await.until(main, Duration.ofMinutes(2), () -> {
            assertTrue(process.isAlive(), main + " did not start; see " + log);
            return Files.readString(log).contains("boot success");
        });
    }
}
