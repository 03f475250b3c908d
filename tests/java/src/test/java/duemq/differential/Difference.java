package duemq.differential;

import duemq.support.Table;
import java.io.IOException;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A way in which duemq is meant to differ from RocketMQ. The three patterns match a fact's name and its two values,
 * and in them {@code *} stands for any text.
 */
record Difference(String fact, String duemq, String rocketMq) {
    /** Reads lines of the form {@code fact | duemq | RocketMQ}. */
    static List<Difference> readAll() throws IOException {
        return Table.read("differences.txt", " \\| ").stream()
                .map(row -> new Difference(row.get(0), row.get(1), row.get(2)))
                .toList();
    }

    boolean covers(Difference seen) {
        return matches(fact, seen.fact) && matches(duemq, seen.duemq) && matches(rocketMq, seen.rocketMq);
    }

    @Override
    public String toString() {
        return String.join(" | ", fact, duemq, rocketMq);
    }

    private static boolean matches(String pattern, String text) {
        return text.matches(Stream.of(pattern.split("\\*", -1)).map(Pattern::quote).collect(Collectors.joining(".*")));
    }
}
