package duemq.support;

import java.io.IOException;
import org.apache.rocketmq.client.ClientConfig;

/** A broker with its name service. */
public interface Server extends AutoCloseable {
    /** Returns when it is ready. Its log gets the name. */
    void open(String name) throws Exception;

    String nameServer();

    @Override
    void close() throws IOException;

    /** Sees each client before its start. */
    default void adjust(ClientConfig client) {
    }

    /** A client that knows no name server asks a public host for one. */
    default void becomeTheFallback() {
        System.setProperty("rocketmq.namesrv.addr", nameServer());
    }
}
