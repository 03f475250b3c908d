package duemq;

import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.gson.JsonObject;
import duemq.support.Arrival;
import duemq.support.Broker;
import duemq.support.Clients;
import duemq.support.Inbox;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * The broker does not take messages back, so the client sends them to the group's retry topic itself.
 * It asks for level 3 and up, which this table lacks and a producer would be refused.
 */
class RetryTest {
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
            // When the send fails too, the client retries from memory, and that copy lacks this property.
            assertEquals("flaky", retry.message().getProperty("RETRY_TOPIC"));
            retry.assertNotEarly(Duration.ofSeconds(2));
        }
    }

    @Test
    void aMessageThatAlwaysFailsBecomesADeadLetter() throws Exception {
        clients.createTopic("hopeless", 1);
        Inbox inbox = new Inbox("hopeless", "*", message -> false);
        inbox.consumer().setMaxReconsumeTimes(2);
        clients.start(inbox);
        clients.producer().send(message("hopeless", "poison", 0));

        String deadLetters = "%DLQ%" + inbox.consumer().getConsumerGroup();
        JsonObject letter = BROKER.run("consume", "-t", deadLetters, "--count", "1").get(0);
        assertEquals("poison", letter.get("body").getAsString());
    }
}
