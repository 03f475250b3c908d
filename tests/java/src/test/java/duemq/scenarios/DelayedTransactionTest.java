package duemq.scenarios;

import static duemq.support.Messages.bodies;
import static duemq.support.Messages.message;
import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Await;
import duemq.support.DuemqOnly;
import duemq.support.Inbox;
import duemq.support.Scenario;
import duemq.support.Shop;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.rocketmq.client.hook.SendMessageContext;
import org.apache.rocketmq.client.hook.SendMessageHook;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The delay of a transaction counts from its commit. Client 4.9.8 strips a level from it, and 5.5.0 refuses a level
 * or a timer. A send hook runs after those checks, so it works with every client.
 */
@DuemqOnly
class DelayedTransactionTest extends Scenario {
    private static final Duration DELAY = Duration.ofSeconds(2);

    private Shop shop;

    @BeforeEach
    void openShop() throws Exception {
        shop = new Shop(clients, group);
    }

    @Test
    @EnabledIfSystemProperty(named = "client.version", matches = "4\\.5\\..*", disabledReason = "it drops the level")
    void aLevel() throws Exception {
        countsFromTheCommit(message(topic, "paid", 2));
    }

    @Test
    @EnabledIfSystemProperty(named = "client.version", matches = "4\\..*", disabledReason = "it refuses the timer")
    void aTimer() throws Exception {
        countsFromTheCommit(message(topic, "paid", "TIMER_DELAY_MS", "2000"));
    }

    @ParameterizedTest(name = "{0}")
    @ValueSource(strings = {"DELAY", "TIMER_DELAY_SEC"})
    // Later clients deprecate the only way to a producer's hooks.
    @SuppressWarnings("deprecation")
    void aPropertyFromASendHook(String property) throws Exception {
        shop.producer().getDefaultMQProducerImpl().registerSendMessageHook(new SendMessageHook() {
            @Override
            public String hookName() {
                return "delay";
            }

            @Override
            public void sendMessageBefore(SendMessageContext context) {
                MessageAccessor.putProperty(context.getMessage(), property, "2");
            }

            @Override
            public void sendMessageAfter(SendMessageContext context) {
            }
        });
        countsFromTheCommit(message(topic, "paid"));
    }

    @Test
    void aTimeIsKeptAndARollbackLeavesNothingPending() throws Exception {
        long due = System.currentTimeMillis() + 3_600_000;
        shop.send(message(topic, "void", "__STARTDELIVERTIME", "" + due), LocalTransactionState.ROLLBACK_MESSAGE);
        shop.send(message(topic, "paid", "__STARTDELIVERTIME", "" + due), LocalTransactionState.COMMIT_MESSAGE);
        shop.send(message(topic, "witness"), LocalTransactionState.COMMIT_MESSAGE);

        assertEquals(List.of("witness"), bodies(clients.awaitStored(topic, 1)));
        Await.until("one message to be pending", () -> broker().pending(topic) == 1);
    }

    private void countsFromTheCommit(Message message) throws Exception {
        Inbox inbox = clients.consumer(topic);
        var committed = new AtomicLong();
        shop.send(message, () -> {
            Thread.sleep(1_000);
            committed.set(System.currentTimeMillis());
            return LocalTransactionState.COMMIT_MESSAGE;
        });

        assertNotBefore(committed.get(), DELAY, inbox.await(1).get(0));
    }
}
