package duemq;

import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Arrival;
import duemq.support.Broker;
import duemq.support.Clients;
import duemq.support.Inbox;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Retries ask for level 3 and up, which this table lacks and a producer would be refused. */
class RetryOverflowTest {
    @RegisterExtension
    static final Broker BROKER = new Broker("messageDelayLevel=1s 2s", "delayLevelOverflow=reject");
    @RegisterExtension
    final Clients clients = new Clients(BROKER);

    @Test
    void reconsumeLaterComesBackAfterTheHighestLevel() throws Exception {
        clients.createTopic("flaky", 1);
        Inbox inbox = clients.start(new Inbox("flaky", "*", message -> message.getReconsumeTimes() == 2));
        clients.producer().send(message("flaky", "third time lucky", 1));

        List<Arrival> arrivals = inbox.await(3);
        for (int attempt = 1; attempt < 3; attempt++) {
            Arrival retry = arrivals.get(attempt);
            assertEquals("third time lucky", retry.body());
            assertEquals("flaky", retry.message().getTopic());
            assertEquals(attempt, retry.message().getReconsumeTimes());
            // When the broker will not take it back, the client retries from memory, and that copy lacks this property.
            assertEquals("flaky", retry.message().getProperty("RETRY_TOPIC"));
            retry.assertNotEarly(Duration.ofSeconds(2));
        }
    }
}
