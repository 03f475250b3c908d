package duemq.grpc;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Await;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

class StarterTest {
    private static final List<String> CLOSINGS = new CopyOnWriteArrayList<>();
    private static final List<Long> CLOSING_TIMES = new CopyOnWriteArrayList<>();

    @EnableAutoConfiguration
    static class Shop {
        /** The first attempt fails. */
        @Bean
        Orders orders() {
            return order -> {
                CLOSING_TIMES.add(System.currentTimeMillis());
                CLOSINGS.add(order);
                if (CLOSINGS.size() == 1) {
                    throw new IllegalStateException("the database is down");
                }
            };
        }
    }

    @Test
    void aTimeoutArrivesWhenItIsDueAndIsRetriedAfterAFailure() throws Exception {
        SpringApplicationBuilder application = new SpringApplicationBuilder(Shop.class, OrderTimeouts.class)
                .bannerMode(Banner.Mode.OFF)
                .properties(
                        "rocketmq.producer.endpoints=127.0.0.1:8081",
                        "rocketmq.push-consumer.endpoints=127.0.0.1:8081",
                        // The default of 3 s would be a timing assertion on a busy machine.
                        "rocketmq.producer.request-timeout=20",
                        "logging.pattern.console=",
                        "logging.file.name=application.log");
        try (ConfigurableApplicationContext context = application.run()) {
            Duration timeout = Duration.ofSeconds(3);
            long earliest = System.currentTimeMillis() + timeout.toMillis();
            context.getBean(OrderTimeouts.class).start("order-42", timeout);
            Await.until(() -> assertEquals(List.of("order-42", "order-42"), CLOSINGS));
            assertTrue(CLOSING_TIMES.get(0) >= earliest, "the timeout is early");
        }
    }
}
