package duemq;

import org.apache.rocketmq.remoting.protocol.SerializeType;
import org.junit.jupiter.api.Tag;

/** The same sends with binary headers. The client reads this choice once, so the tag gets a JVM of its own. */
@Tag("binary-headers")
class BinaryHeaderTest extends SendingTest {
    @Override
    SerializeType encoding() {
        return SerializeType.ROCKETMQ;
    }
}
