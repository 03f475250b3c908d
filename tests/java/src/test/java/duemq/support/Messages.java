package duemq.support;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.SendCallback;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageQueue;

/** Short ways to make and read messages whose bodies are text. */
public final class Messages {
    private Messages() {
    }

    public static Message message(String topic, String body, int level) {
        var message = new Message(topic, body.getBytes(StandardCharsets.UTF_8));
        if (level != 0) {
            message.setDelayTimeLevel(level);
        }
        return message;
    }

    /** Takes user properties, as names and values in turn. */
    public static Message message(String topic, String body, String... properties) {
        Message message = message(topic, body, 0);
        for (int name = 0; name < properties.length; name += 2) {
            put(message, properties[name], properties[name + 1]);
        }
        return message;
    }

    /** To a 4.x client the timer properties are user properties, while 5.x reserves them for its setters. */
    public static void put(Message message, String name, String value) {
        if (name.startsWith("TIMER_") && Clients.ARE_5X) {
            MessageAccessor.putProperty(message, name, value);
        } else {
            message.putUserProperty(name, value);
        }
    }

    public static Message keyed(String key, Message message) {
        message.setKeys(key);
        return message;
    }

    public static List<String> bodies(List<? extends Message> messages) {
        return messages.stream().map(Messages::body).toList();
    }

    public static String body(Message message) {
        return new String(message.getBody(), StandardCharsets.UTF_8);
    }

    public static MessageQueue queue(String topic, int id) {
        return new MessageQueue(topic, Broker.NAME, id);
    }

    public static List<String> numbered(String prefix, int count) {
        return IntStream.range(0, count).mapToObj(number -> prefix + "-" + number).toList();
    }

    /** Returns the bodies. The client deals them out to the topic's queues in turn. */
    public static List<String> sendNumbered(DefaultMQProducer producer, String topic, String prefix, int count)
            throws Exception {
        List<String> bodies = numbered(prefix, count);
        for (String body : bodies) {
            assertEquals(SendStatus.SEND_OK, producer.send(message(topic, body, 0)).getSendStatus());
        }
        return bodies;
    }

    /** Sends with a callback. The future fails whether the client throws at once or reports a failure later. */
    public static CompletableFuture<SendResult> sendAsync(DefaultMQProducer producer, Message message) {
        var outcome = new CompletableFuture<SendResult>();
        try {
            producer.send(message, new SendCallback() {
                @Override
                public void onSuccess(SendResult result) {
                    outcome.complete(result);
                }

                @Override
                public void onException(Throwable failure) {
                    outcome.completeExceptionally(failure);
                }
            });
        } catch (Exception failure) {
            outcome.completeExceptionally(failure);
        }
        return outcome;
    }
}
