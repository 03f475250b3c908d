package duemq.differential;

import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Transcript;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Compares the transcripts that the scenarios left on duemq and on RocketMQ. */
@Tag("comparison")
class ComparisonTest {
    /** The value of a fact that only the other server has. */
    private static final String ABSENT = "absent";

    @Test
    void everyDifferenceIsDeliberate() throws IOException {
        List<Difference> deliberate = Difference.readAll();
        assertNone("not in differences.txt (fact | duemq | RocketMQ)",
                differences().stream().filter(seen -> deliberate.stream().noneMatch(known -> known.covers(seen))));
    }

    @Test
    void everyDeliberateDifferenceShows() throws IOException {
        List<Difference> seen = differences();
        assertNone("in differences.txt, but not seen",
                Difference.readAll().stream().filter(known -> seen.stream().noneMatch(known::covers)));
    }

    private static List<Difference> differences() throws IOException {
        Map<String, String> duemq = Transcript.readAll("duemq");
        Map<String, String> rocketMq = Transcript.readAll("rocketmq");
        return Stream.concat(duemq.keySet().stream(), rocketMq.keySet().stream())
                .distinct()
                .sorted()
                .map(fact -> new Difference(
                        fact, duemq.getOrDefault(fact, ABSENT), rocketMq.getOrDefault(fact, ABSENT)))
                .filter(pair -> !pair.duemq().equals(pair.rocketMq()))
                .toList();
    }

    private static void assertNone(String what, Stream<Difference> differences) {
        String lines = differences.map(Difference::toString).collect(Collectors.joining("\n"));
        assertTrue(lines.isEmpty(), what + ":\n" + lines + "\n");
    }
}
