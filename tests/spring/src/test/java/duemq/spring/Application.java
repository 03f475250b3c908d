package duemq.spring;

import duemq.support.Broker;
import org.apache.rocketmq.spring.core.RocketMQTemplate;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.springframework.boot.Banner;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;

/** A Spring Boot application with the given beans, for the length of one test class. */
final class Application implements BeforeAllCallback, AfterAllCallback {
    private final Broker broker;
    private final Class<?>[] beans;
    private ConfigurableApplicationContext context;

    Application(Broker broker, Class<?>... beans) {
        this.broker = broker;
        this.beans = beans;
    }

    @Override
    public void beforeAll(ExtensionContext test) {
        context = new SpringApplicationBuilder(Starter.class)
                .sources(beans)
                .bannerMode(Banner.Mode.OFF)
                .properties(
                        "rocketmq.name-server=" + broker.nameServer(),
                        "rocketmq.producer.group=shop",
                        // The default of 3 s would be a timing assertion on a busy machine.
                        "rocketmq.producer.send-message-timeout=15000",
                        "logging.pattern.console=",
                        "logging.file.name=" + test.getRequiredTestClass().getSimpleName() + ".log")
                .run();
    }

    @Override
    public void afterAll(ExtensionContext test) {
        if (context != null) {
            context.close();
        }
    }

    <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    RocketMQTemplate template() {
        return bean(RocketMQTemplate.class);
    }

    @EnableAutoConfiguration
    static class Starter {
    }
}
