package duemq.support;

import static duemq.support.Processes.exitCode;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** A real {@code duemq up} with a fresh store. As an extension, it lasts for one test class. */
public final class Broker implements Server, BeforeAllCallback, AfterAllCallback {
    public static final String NAME = "duemq";

    private final Endpoint endpoint;
    private final List<String> settings;
    private Path directory;
    private Path log;
    private Process up;

    /** Takes lines of broker.conf. */
    public Broker(String... settings) {
        this(Endpoint.ipv4(), List.of(settings));
    }

    public Broker(Endpoint endpoint, List<String> settings) {
        this.endpoint = endpoint;
        this.settings = settings;
    }

    @Override
    public void beforeAll(ExtensionContext context) throws Exception {
        open(context.getRequiredTestClass().getSimpleName());
    }

    @Override
    public void afterAll(ExtensionContext context) throws IOException {
        close();
    }

    @Override
    public void open(String name) throws Exception {
        becomeTheFallback();
        log = Processes.log(name);
        directory = Files.createTempDirectory("duemq-java-");
        List<String> lines = new ArrayList<>(settings);
        lines.add("bindAddress=" + endpoint.host());
        lines.add("brokerIP1=" + endpoint.host());
        lines.add("listenPort=" + endpoint.brokerPort());
        lines.add("namesrvListenPort=" + endpoint.nameServerPort());
        lines.add("storePathRootDir=" + directory.resolve("store"));
        Files.write(directory.resolve("broker.conf"), lines);
        start();
    }

    @Override
    public void close() throws IOException {
        try {
            if (up != null) {
                stop();
            }
        } finally {
            Processes.deleteTree(directory);
        }
    }

    @Override
    public String nameServer() {
        return endpoint.nameServer();
    }

    public void restart() throws Exception {
        stop();
        start();
    }

    /** Runs a subcommand, which must succeed, and returns the lines that it printed. */
    public List<JsonObject> run(String... arguments) throws Exception {
        Outcome outcome = attempt(arguments);
        assertEquals(0, outcome.exitCode(), "duemq " + String.join(" ", arguments) + " failed; see " + log);
        return outcome.lines();
    }

    /** How many messages are yet to be released. */
    public long pending() throws Exception {
        return run("pending", "--count").get(0).get("count").getAsLong();
    }

    public long pending(String topic) throws Exception {
        return run("pending", "--count", "-t", topic).get(0).get("count").getAsLong();
    }

    /** Ends one of the broker's processes by {@code signal}, and waits for its successor. */
    public void replace(String name, Consumer<ProcessHandle> signal) throws Exception {
        ProcessHandle old = child(name).orElseThrow();
        signal.accept(old);
        Await.until("a new " + name, () -> child(name).filter(child -> child.pid() != old.pid()).isPresent());
    }

    /** Looks among this broker's children only, so a stale pid never gets a stranger signalled. */
    private Optional<ProcessHandle> child(String name) throws Exception {
        // It fails while a process is down, which is expected here.
        return attempt("status").lines().stream()
                .flatMap(status -> status.getAsJsonArray("processes").asList().stream())
                .map(JsonElement::getAsJsonObject)
                .filter(process -> process.get("name").getAsString().equals(name))
                .filter(process -> process.get("state").getAsString().equals("up"))
                .flatMap(process -> up.children().filter(child -> child.pid() == process.get("pid").getAsLong()))
                .findFirst();
    }

    private void start() throws Exception {
        Path output = directory.resolve("up.json");
        up = Processes.endingWithThisJvm(launch(output, "up"));
        Await.until("the broker to be ready", () -> {
            assertTrue(up.isAlive(), "the broker did not start; see " + log);
            return Files.readString(output).contains("\"ready\"");
        });
    }

    private void stop() {
        up.destroy();
        assertEquals(0, exitCode(up), "the broker did not stop cleanly; see " + log);
    }

    private Outcome attempt(String... arguments) throws Exception {
        Path output = Files.createTempFile(directory, arguments[0], ".json");
        int exitCode = exitCode(launch(output, arguments));
        Stream<JsonElement> lines = Files.readAllLines(output).stream().map(JsonParser::parseString);
        return new Outcome(exitCode, lines.map(JsonElement::getAsJsonObject).toList());
    }

    private Process launch(Path output, String... arguments) throws IOException {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("duemq.bin"), "duemq").toString());
        command.addAll(List.of("--json", "-c", directory.resolve("broker.conf").toString()));
        command.addAll(List.of(arguments));
        return new ProcessBuilder(command)
                .redirectOutput(output.toFile())
                .redirectError(ProcessBuilder.Redirect.appendTo(log.toFile()))
                .start();
    }

    private record Outcome(int exitCode, List<JsonObject> lines) {
    }
}
