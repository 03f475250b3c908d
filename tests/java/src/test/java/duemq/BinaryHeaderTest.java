package duemq;

import org.apache.rocketmq.remoting.protocol.SerializeType;

/** The same sends with binary headers. The client reads this choice once, so it needs its own JVM. */
class BinaryHeaderTest extends SendingTest {
    static {
        System.setProperty("rocketmq.serialize.type", "ROCKETMQ");
    }

    @Override
    SerializeType encoding() {
        return SerializeType.ROCKETMQ;
    }
}
