package duemq.grpc;

import static org.junit.jupiter.api.Assertions.assertTrue;

import duemq.support.Await;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.Socket;
import java.nio.charset.StandardCharsets;

/** Creates topics and groups on either server, with the requests that mqadmin makes. */
final class Admin {
    private static final int NAME_SERVER_PORT = 9876;
    private static final int BROKER_PORT = 10911;
    private static final int UPDATE_TOPIC = 17;
    private static final int ROUTE = 105;
    private static final int UPDATE_GROUP = 200;

    private Admin() {
    }

    /** An empty type leaves the topic without one. */
    static void createTopic(String topic, String type) throws Exception {
        String fields = """
                "topic":"%s","defaultTopic":"TBW102","readQueueNums":"4","writeQueueNums":"4","perm":"6",
                "topicFilterType":"SINGLE_TAG","order":"false","attributes":"%s"
                """.formatted(topic, type.isEmpty() ? "" : "+message.type=" + type);
        call(BROKER_PORT, UPDATE_TOPIC, fields, "");
        Await.until(() -> call(NAME_SERVER_PORT, ROUTE, "\"topic\":\"" + topic + "\"", ""));
    }

    /** The settings are further members of the group's JSON, each after a comma. */
    static void createGroup(String group, String settings) throws IOException {
        call(BROKER_PORT, UPDATE_GROUP, "", "{\"groupName\":\"" + group + "\"" + settings + "}");
    }

    private static void call(int port, int code, String fields, String body) throws IOException {
        String header = "{\"code\":" + code + ",\"language\":\"JAVA\",\"extFields\":{" + fields + "}}";
        try (Socket socket = new Socket("127.0.0.1", port)) {
            DataOutputStream out = new DataOutputStream(socket.getOutputStream());
            out.writeInt(Integer.BYTES + header.length() + body.length());
            out.writeInt(header.length());
            out.writeBytes(header + body);
            DataInputStream in = new DataInputStream(socket.getInputStream());
            String response = new String(in.readNBytes(in.readInt()), StandardCharsets.UTF_8);
            assertTrue(response.contains("\"code\":0,"), response);
        }
    }
}
