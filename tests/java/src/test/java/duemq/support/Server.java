package duemq.support;

import java.io.IOException;

/** A broker with its name service. */
public interface Server extends AutoCloseable {
    /** Returns when it is ready. Its log gets the name. */
    void open(String name) throws Exception;

    String nameServer();

    @Override
    void close() throws IOException;

    /** A client that knows no name server asks a public host for one. */
    default void becomeTheFallback() {
        System.setProperty("rocketmq.namesrv.addr", nameServer());
    }
}
