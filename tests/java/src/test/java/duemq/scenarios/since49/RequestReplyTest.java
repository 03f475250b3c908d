package duemq.scenarios.since49;

import static duemq.support.Messages.body;
import static duemq.support.Messages.message;

import duemq.support.Await;
import duemq.support.Inbox;
import duemq.support.Scenario;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.producer.RequestCallback;
import org.apache.rocketmq.client.producer.SendStatus;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageAccessor;
import org.apache.rocketmq.common.message.MessageExt;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RequestReplyTest extends Scenario {
    private static final long PATIENCE_MILLIS = Await.GENEROUS.toMillis();

    @ParameterizedTest(name = "level-{0}")
    @ValueSource(ints = {0, 1})
    void aReplyReachesTheRequester(int level) throws Exception {
        Inbox server = clients.consumer(topic);
        DefaultMQProducer requester = clients.producer();
        var reply = new CompletableFuture<Message>();
        requester.request(message(topic, "price of 42?", level), new RequestCallback() {
            @Override
            public void onSuccess(Message message) {
                // Client 4.9.8 also reports the send itself, with no message.
                if (message != null) {
                    reply.complete(message);
                }
            }

            @Override
            public void onException(Throwable failure) {
                reply.completeExceptionally(failure);
            }
        }, PATIENCE_MILLIS);

        Message answer = replyTo(server.await(1).get(0).message());
        answer.putUserProperty("currency", "NOK");
        seen.expect("reply", SendStatus.SEND_OK, clients.producer().send(answer).getSendStatus());
        Message got = reply.get(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
        seen.expect("answer", "7 NOK", body(got) + " " + got.getUserProperty("currency"));
        seen.describeProperties("answer", got);
    }

    @Test
    void aReplyToARequesterThatHasGoneFails() throws Exception {
        Inbox server = clients.consumer(topic);
        clients.producer().send(message(topic, "anyone?"));
        MessageExt request = server.await(1).get(0).message();
        MessageAccessor.putProperty(request, "CORRELATION_ID", "forgotten");
        MessageAccessor.putProperty(request, "REPLY_TO_CLIENT", "127.0.0.1@gone");
        MessageAccessor.putProperty(request, "TTL", "3000");

        DefaultMQProducer responder = clients.producer();
        seen.expect("reply", refused(1), outcome(() -> responder.send(replyTo(request))));
    }

    private static Message replyTo(MessageExt request) throws MQClientException {
        return MessageUtil.createReplyMessage(request, "7".getBytes(StandardCharsets.UTF_8));
    }
}
