package duemq.mqadmin.support;

import duemq.support.Broker;
import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Gives a test class a fresh broker with its {@link BrokerSettings}, an application on that broker, and mqadmin.
 * The fields can be static because the classes run one at a time, as {@link MqAdmin} needs too.
 */
@ExtendWith(AdminFixture.Lifecycle.class)
public abstract class AdminFixture {
    protected static Broker broker;
    protected static Clients clients;
    protected static MqAdmin admin;

    /** Starts the broker and then the application before a class, and stops them in reverse after it. */
    static final class Lifecycle implements BeforeAllCallback, AfterAllCallback {
        @Override
        public void beforeAll(ExtensionContext context) throws Exception {
            broker = new Broker(context.getRequiredTestClass().getAnnotation(BrokerSettings.class).value());
            clients = new Clients(broker);
            admin = new MqAdmin(broker);
            broker.beforeAll(context);
            clients.beforeAll(context);
        }

        @Override
        public void afterAll(ExtensionContext context) throws Exception {
            try {
                clients.afterAll(context);
            } finally {
                broker.afterAll(context);
            }
        }
    }
}
