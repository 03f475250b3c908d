package duemq.grpc;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** The facts in which RocketMQ's proxy is known to differ, from differences.txt. */
final class Differences {
    static final boolean IS_ROCKETMQ = "rocketmq".equals(System.getProperty("server"));

    private Differences() {
    }

    /** What the server under test has to show for a fact. */
    static String expected(String fact, String onDuemq) throws IOException {
        try (InputStream file = Differences.class.getResourceAsStream("/differences.txt")) {
            for (String line : new String(file.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
                String[] cells = line.split(" \\| ");
                if (cells[0].equals(fact)) {
                    assertEquals(onDuemq, cells[1], "differences.txt is wrong about duemq");
                    return cells[IS_ROCKETMQ ? 2 : 1];
                }
            }
        }
        return onDuemq;
    }
}
