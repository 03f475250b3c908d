package duemq.mqadmin.support;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** What a command printed, which is all there is to go by: mqadmin exits 0 when it fails. */
public final class Output {
    private static final Pattern FAILURE = Pattern.compile("^\tat |\\[error]", Pattern.MULTILINE);

    private final String command;
    private final String text;
    private final String body;

    Output(String command, String text) throws IOException {
        this.command = command;
        this.text = text;
        this.body = takeBodyFile(text);
    }

    /** The query commands leave the body in a file, outside any directory that a test can choose. */
    private static String takeBodyFile(String text) throws IOException {
        Matcher line = Pattern.compile("Message Body Path: +(.+)").matcher(text);
        if (!line.find()) {
            return null;
        }
        Path file = Path.of(line.group(1));
        String body = Files.readString(file);
        Files.delete(file);
        return body;
    }

    boolean reportsFailure() {
        return FAILURE.matcher(text).find();
    }

    public Output has(String... parts) {
        for (String part : parts) {
            assertTrue(text.contains(part), () -> "no \"" + part + "\" in " + this);
        }
        return this;
    }

    public Output lacks(String part) {
        assertFalse(text.contains(part), () -> "\"" + part + "\" in " + this);
        return this;
    }

    public Output hasRow(Object... firstCells) {
        row(firstCells);
        return this;
    }

    public Output hasBody(String expected) {
        assertEquals(expected, body, this::toString);
        return this;
    }

    /** The words of the first line that starts with these. */
    public List<String> row(Object... firstCells) {
        List<List<String>> rows = rows(firstCells);
        assertFalse(rows.isEmpty(), () -> "no row " + List.of(firstCells) + " in " + this);
        return rows.get(0);
    }

    public List<List<String>> rows(Object... firstCells) {
        List<String> start = Stream.of(firstCells).flatMap(cell -> words(cell.toString()).stream()).toList();
        return text.lines()
                .map(Output::words)
                .filter(row -> row.size() >= start.size() && row.subList(0, start.size()).equals(start))
                .toList();
    }

    /** The first group of each match. */
    public List<String> all(String regex) {
        return Pattern.compile(regex).matcher(text).results().map(match -> match.group(1)).toList();
    }

    private static List<String> words(String line) {
        return List.of(line.strip().split("\\s+"));
    }

    @Override
    public String toString() {
        return "the output of mqadmin " + command + ":\n" + text.replaceAll("(?m)^\tat .*\n", "");
    }
}
