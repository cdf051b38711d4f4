import java.time.Duration;
import java.time.LocalDate;
import java.util.Optional;

/** Uses the builders from Java 8, and prints what the tests expect of them. */
final class Usage {
  private Usage() {}

  public static void main(String[] arguments) {
    MallKeys keys = MallKeys.forEnv("staging");
    MallKeys.ProductParams params = keys.parseProduct(keys.product(42)).get();
    boolean isEqual = params.equals(new MallKeys.ProductParams(42));
    boolean isOther = params.equals(new MallKeys.CartParams(42));
    System.out.println(params + " " + isEqual + " " + isOther);
    System.out.println(keys.salesRank(LocalDate.of(2027, 1, 2)));
    for (String name : MallKeys.CACHE_NAMES) {
      Optional<Long> ttl = keys.cacheTtl(name).map(Duration::toMinutes);
      System.out.println(name + " " + keys.cachePrefix(name) + " " + (ttl.get() >= 10));
    }
    System.out.println(MallKeys.PRODUCT_CACHE_TTL + " " + MallKeys.PRODUCT_MISS_CACHE_KEY);
    System.out.println(ShopKeys.RANK_CACHE + " " + ShopKeys.RANK_CACHE_KEY);
    ShortKeys inClient = ShortKeys.forEnv("staging");
    System.out.println(inClient.clientPrefix() + " " + inClient.product(7));
  }
}
