package duemq.support;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.List;

/** A resource with a row on each line, apart from empty lines and comments. */
public final class Table {
    private Table() {
    }

    public static List<List<String>> read(String name, String separatorPattern) throws IOException {
        try (var file = Table.class.getResourceAsStream("/" + name)) {
            return new String(file.readAllBytes(), StandardCharsets.UTF_8).lines()
                    .filter(line -> !line.isEmpty() && !line.startsWith("#"))
                    .map(line -> List.of(line.split(separatorPattern)))
                    .toList();
        }
    }
}
