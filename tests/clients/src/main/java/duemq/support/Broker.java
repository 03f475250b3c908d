package duemq.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** A real {@code duemq up} with a fresh store, for the length of one test class. */
public final class Broker implements BeforeAllCallback, AfterAllCallback {
    private final String host = hostOfThisJvm();
    private final List<String> settings;
    private Path directory;
    private Path log;
    private Process up;
    private Preparation preparation = unused -> { };

    /** Takes lines of broker.conf. */
    public Broker(String... settings) {
        this.settings = List.of(settings);
    }

    /** Puts files beside broker.conf before the first start. */
    public Broker prepared(Preparation files) {
        preparation = files;
        return this;
    }

    public interface Preparation {
        void writeIn(Path directory) throws Exception;
    }

    /** No two running JVMs share a pid, so their brokers can all have the default ports. */
    private static String hostOfThisJvm() {
        long pid = ProcessHandle.current().pid();
        return "127." + (64 + (pid >> 16)) + "." + (pid >> 8 & 255) + "." + (pid & 255);
    }

    @Override
    public void beforeAll(ExtensionContext context) throws Exception {
        // A client that knows no name server asks a public host for one.
        System.setProperty("rocketmq.namesrv.addr", nameServer());
        Path logs = Files.createDirectories(Path.of(System.getProperty("duemq.logs")));
        log = logs.resolve(context.getRequiredTestClass().getSimpleName() + ".log");
        directory = Files.createTempDirectory("duemq-clients-");
        List<String> lines = new ArrayList<>(settings);
        lines.add("bindAddress=" + host);
        lines.add("storePathRootDir=" + file("store"));
        Files.write(file("broker.conf"), lines);
        preparation.writeIn(directory);
        start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> up.destroy()));
    }

    @Override
    public void afterAll(ExtensionContext context) throws Exception {
        try {
            if (up != null) {
                stop();
            }
        } finally {
            try (Stream<Path> paths = Files.walk(directory)) {
                paths.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
            }
        }
    }

    public String nameServer() {
        return host + ":9876";
    }

    public String address() {
        return host + ":10911";
    }

    /** A path in the directory that is removed with this broker. */
    public Path file(String name) {
        return directory.resolve(name);
    }

    public void restart() throws Exception {
        stop();
        start();
    }

    /** How many of the topic's messages are yet to be released. */
    public int pending(String topic) throws Exception {
        Path output = file("pending.json");
        assertEquals(0, exitCode(launch(output, "pending", "--topic", topic)), "duemq pending failed; see " + log);
        return Files.readAllLines(output).size();
    }

    private void start() throws Exception {
        Path output = file("up.json");
        up = launch(output, "up");
        Await.until(() -> {
            if (!up.isAlive()) {
                throw new IllegalStateException("the broker did not start; see " + log);
            }
            assertTrue(Files.readString(output).contains("\"ready\""), "the broker is not ready; see " + log);
        });
    }

    private void stop() throws InterruptedException {
        up.destroy();
        assertEquals(0, exitCode(up), "the broker did not stop cleanly; see " + log);
    }

    private Process launch(Path output, String... arguments) throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("duemq.bin"), "duemq").toString());
        command.addAll(List.of("--json", "-c", file("broker.conf").toString()));
        command.addAll(List.of(arguments));
        return new ProcessBuilder(command)
                .redirectOutput(output.toFile())
                .redirectError(ProcessBuilder.Redirect.appendTo(log.toFile()))
                .start();
    }

    private static int exitCode(Process process) throws InterruptedException {
        if (!process.waitFor(Await.GENEROUS.toSeconds(), TimeUnit.SECONDS)) {
            process.destroyForcibly();
        }
        return process.waitFor();
    }
}
