package duemq.support;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;

/** A loopback address and a run of ports that no other broker has. */
public record Endpoint(String host, int nameServerPort) {
    private static final long PID = ProcessHandle.current().pid();
    /** The name service's, the VIP channel's, a spare, the broker's, and RocketMQ's for replication. */
    private static final int PORTS = 5;
    /** Stays below the ports that the kernel hands to outgoing connections. */
    private static final AtomicInteger NEXT_PORT = new AtomicInteger(20_000 + (int) (PID % 100) * 100);

    /** No two running JVMs share a pid, and so none share this address. */
    public static Endpoint ipv4() {
        return free("127." + (64 + (PID >> 16)) + "." + (PID >> 8 & 255) + "." + (PID & 255));
    }

    /** Empty on a host without IPv6. */
    public static Optional<Endpoint> ipv6() {
        return canBind("::1", 0) ? Optional.of(free("::1")) : Optional.empty();
    }

    public int brokerPort() {
        return nameServerPort + 3;
    }

    public String nameServer() {
        return (host.contains(":") ? "[" + host + "]" : host) + ":" + nameServerPort;
    }

    private static Endpoint free(String host) {
        return IntStream.generate(() -> NEXT_PORT.getAndAdd(PORTS))
                .limit(100)
                .filter(first -> IntStream.range(first, first + PORTS).allMatch(port -> canBind(host, port)))
                .mapToObj(first -> new Endpoint(host, first))
                .findFirst()
                .orElseThrow(() -> new IllegalStateException("no free ports on " + host));
    }

    private static boolean canBind(String host, int port) {
        try (var socket = new ServerSocket(port, 1, InetAddress.getByName(host))) {
            return socket.isBound();
        } catch (IOException taken) {
            return false;
        }
    }
}
