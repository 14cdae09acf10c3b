import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** Does in Java what matches.py does in Python. */
class Matches {
    public static void main(String[] arguments) throws IOException {
        String[] halves = new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\1");
        for (String written : halves[0].split("\0", -1)) {
            StringBuilder line = new StringBuilder();
            try {
                Pattern pattern = Pattern.compile(written);
                for (String text : halves[1].split("\0", -1)) {
                    line.append(pattern.matcher(text).matches() ? '1' : '0');
                }
            } catch (PatternSyntaxException invalid) {
                line.setLength(0);
            }
            System.out.println(line);
        }
    }
}
