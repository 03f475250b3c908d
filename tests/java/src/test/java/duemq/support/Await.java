package duemq.support;

import static org.junit.jupiter.api.Assertions.fail;

import java.time.Duration;
import java.util.concurrent.Callable;

/** Waits for a condition, so that no test has to guess how long something takes. */
public final class Await {
    /** Only a broken broker gets near this. */
    public static final Duration GENEROUS = Duration.ofSeconds(60);
    /** Too short for the client's own rebalance (20 s) or route refresh (30 s) to be what helped. */
    public static final Duration PROMPT = Duration.ofSeconds(8);

    private Await() {
    }

    public static void until(String what, Callable<Boolean> condition) throws Exception {
        until(what, GENEROUS, condition);
    }

    public static void until(String what, Duration patience, Callable<Boolean> condition) throws Exception {
        long deadline = System.nanoTime() + patience.toNanos();
        while (!condition.call()) {
            if (System.nanoTime() - deadline > 0) {
                fail("waited " + patience.toSeconds() + " s in vain for " + what);
            }
            Thread.sleep(25);
        }
    }
}
