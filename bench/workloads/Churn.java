// Collections, streams and regular expressions, for about three seconds after it is compiled.
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

public class Churn {
    public static void main(String[] arguments) {
        for (long until = System.nanoTime() + 3_000_000_000L; System.nanoTime() < until; ) {
            Map<String, Long> counts = IntStream.range(0, 20000)
                .mapToObj(number -> String.format("w%x", number * 7919 % 5003))
                .map(word -> word.replaceAll("[a-c]+", "z"))
                .collect(Collectors.groupingBy(word -> word, TreeMap::new, Collectors.counting()));
            counts.values().removeIf(count -> count > 4);
        }
    }
}
