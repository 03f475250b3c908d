package duemq.grpc;

import static org.junit.jupiter.api.Assertions.assertEquals;

import duemq.support.Await;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@Tag("duemq-only")
class ExampleTest extends Scenario {
    @Test
    void theExampleClosesTheOrder() throws Exception {
        List<String> closed = new CopyOnWriteArrayList<>();
        closedLater(Example.consumeTimeouts(closed::add));
        Example.sendTimeout("order-42", Instant.now().plusSeconds(1));
        Await.until(() -> assertEquals(List.of("order-42"), closed));
    }
}
