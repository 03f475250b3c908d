package duemq.support;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;

/** Housekeeping for the processes that tests start. */
final class Processes {
    private Processes() {
    }

    static Path log(String name) throws IOException {
        Path logs = Path.of(System.getProperty("duemq.output"), "broker-logs");
        return Files.createDirectories(logs).resolve(name + ".log");
    }

    static Process endingWithThisJvm(Process process) {
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroy));
        return process;
    }

    /** Kills a process that takes too long. */
    static int exitCode(Process process) {
        try {
            if (!process.waitFor(Await.GENEROUS.toSeconds(), TimeUnit.SECONDS)) {
                process.destroyForcibly();
            }
            return process.waitFor();
        } catch (InterruptedException timedOut) {
            process.destroy();
            throw new IllegalStateException(timedOut);
        }
    }

    static void deleteTree(Path directory) throws IOException {
        try (Stream<Path> paths = Files.walk(directory)) {
            paths.sorted(Comparator.reverseOrder()).forEach(path -> path.toFile().delete());
        }
    }
}
