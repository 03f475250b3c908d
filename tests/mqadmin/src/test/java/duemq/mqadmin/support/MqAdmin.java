package duemq.mqadmin.support;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Broker;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;
import org.apache.rocketmq.tools.command.MQAdminStartup;

/** Runs stock mqadmin's main method in this JVM, since a JVM for each command would take minutes. */
public final class MqAdmin {
    public static final boolean IS_4 = System.getProperty("tools.version").startsWith("4.");

    /** The threads that commands start, as opposed to those of the application's clients. */
    private static final ThreadGroup COMMAND_THREADS = new ThreadGroup("mqadmin");

    private final Broker broker;

    public MqAdmin(Broker broker) {
        this.broker = broker;
    }

    /** Runs a command that must succeed. It is split at spaces, and the further arguments are not. */
    public Output run(String command, String... arguments) throws Exception {
        Output output = attempt(command, arguments);
        assertFalse(output.reportsFailure(), output::toString);
        return output;
    }

    /** Runs a command that must fail. */
    public Output refused(String command, String... arguments) throws Exception {
        Output output = attempt(command, arguments);
        assertTrue(output.reportsFailure(), output::toString);
        return output;
    }

    public void createTopic(String topic, int queues) throws Exception {
        run("updateTopic -c DefaultCluster -t " + topic + " -r " + queues + " -w " + queues)
                .has("create topic to " + broker.address() + " success");
    }

    /** Only 5.x takes the topic, and it insists on it. */
    public Output queryMsgById(String topic, String offsetId, String... arguments) throws Exception {
        return run("queryMsgById -i " + offsetId + (IS_4 ? "" : " -t " + topic), arguments);
    }

    private Output attempt(String command, String... arguments) throws Exception {
        List<String> words = new ArrayList<>(List.of(command.split(" ")));
        words.addAll(List.of(arguments));
        words.addAll(List.of("-n", broker.nameServer()));
        forgetSubcommands();

        var printed = new ByteArrayOutputStream();
        PrintStream out = System.out;
        PrintStream err = System.err;
        try (var capture = new PrintStream(printed, true, UTF_8)) {
            System.setOut(capture);
            System.setErr(capture);
            runMain(words.toArray(String[]::new));
        } finally {
            System.setOut(out);
            System.setErr(err);
        }
        return new Output(String.join(" ", words), printed.toString(UTF_8));
    }

    /** A 5.x client's shutdown waits for a thread that polls for 3 s at a time. This ends that poll. */
    private static void runMain(String[] arguments) throws Exception {
        var task = new FutureTask<Void>(() -> MQAdminStartup.main(arguments), null);
        var main = new Thread(COMMAND_THREADS, task, "mqadmin");
        main.start();
        while (main.isAlive()) {
            main.join(20);
            if (Stream.of(main.getStackTrace()).anyMatch(frame -> frame.getMethodName().equals("shutdown"))) {
                var threads = new Thread[COMMAND_THREADS.activeCount()];
                int count = COMMAND_THREADS.enumerate(threads);
                Stream.of(threads).limit(count)
                        .filter(thread -> thread.getName().contains("NettyEventExecutor"))
                        .forEach(Thread::interrupt);
            }
        }
        task.get();
    }

    /** Some subcommands keep a client that they have shut down. Main then makes new ones, as in a new JVM. */
    private static void forgetSubcommands() throws ReflectiveOperationException {
        Field subcommands = MQAdminStartup.class.getDeclaredField(IS_4 ? "subCommandList" : "SUB_COMMANDS");
        subcommands.setAccessible(true);
        ((List<?>) subcommands.get(null)).clear();
    }
}
