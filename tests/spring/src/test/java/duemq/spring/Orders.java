package duemq.spring;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;

/** The business side of the example. */
public class Orders {
    final List<String> closed = new CopyOnWriteArrayList<>();

    void closeIfUnpaid(String order) {
        closed.add(order);
    }
}
