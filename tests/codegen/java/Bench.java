import java.util.List;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** For the benchmark: Bench builder|plain ROUNDS KIND... */
final class Bench {
  private static final MallKeys KEYS = MallKeys.forEnv("staging");
  private static final String UUID = "3f2b8c1e-9a4d-4e7f-8b6a-0c5d1e2f3a";
  private static List<String> options;
  static String last;

  private Bench() {}

  private static <T> void time(
      String kind, IntFunction<T> value, Function<T, String> builder, String format) {
    List<T> values = IntStream.range(10, 100).mapToObj(value).toList();
    boolean isBuilder = options.contains("builder");
    int rounds = options.contains(kind) ? Integer.parseInt(options.get(1)) : 0;
    for (int round = 0; round < rounds; round++) {
      for (T each : values) {
        last = isBuilder ? builder.apply(each) : String.format(format, KEYS.envPrefix(), each);
      }
    }
  }

  public static void main(String[] arguments) {
    options = List.of(arguments);
    time("int", n -> 1_000_000L + n, KEYS::product, "%small:cache:product:%d");
    time("segment", n -> "new-checkout-" + n, KEYS::switchKey, "%small:switch:%s");
    time("phone", n -> "+49151000000" + n, KEYS::smsDaily, "%small:limit:sms:%s:daily");
    time("uuid", n -> UUID + n, KEYS::session, "%small:session:token:%s");
  }
}
