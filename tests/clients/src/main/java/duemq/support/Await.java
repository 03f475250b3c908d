package duemq.support;

import java.time.Duration;

/** Waits for an outcome, so that no test has to guess how long something takes. */
public final class Await {
    /** Only a broken broker gets near this. */
    public static final Duration GENEROUS = Duration.ofSeconds(90);

    private Await() {
    }

    /** Repeats the assertions until they hold, and else reports their last failure. */
    public static void until(Assertions assertions) throws Exception {
        long deadline = System.nanoTime() + GENEROUS.toNanos();
        while (true) {
            try {
                assertions.check();
                return;
            } catch (AssertionError failure) {
                if (System.nanoTime() - deadline > 0) {
                    throw failure;
                }
            }
            Thread.sleep(100);
        }
    }

    public interface Assertions {
        void check() throws Exception;
    }
}
