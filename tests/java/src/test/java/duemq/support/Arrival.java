package duemq.support;

import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.time.Duration;
import org.apache.rocketmq.common.message.MessageExt;

/** A message, and when a listener got it. */
public record Arrival(MessageExt message, long millis) {
    public String body() {
        return Messages.body(message);
    }

    public long due() {
        String due = message.getProperty("DUEMQ_DUE_MS");
        assertNotNull(due, "DUEMQ_DUE_MS of " + message);
        return Long.parseLong(due);
    }

    public long lateness() {
        return millis - due();
    }

    public void assertNotEarly(Duration delay) {
        assertTrue(due() >= message.getBornTimestamp() + delay.toMillis(), () -> "due too soon: " + this);
        assertTrue(message.getStoreTimestamp() >= due(), () -> "stored before it was due: " + this);
        assertTrue(millis >= due(), () -> "arrived before it was due: " + this);
    }
}
