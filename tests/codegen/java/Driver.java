import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.LocalDate;
import java.time.format.DateTimeParseException;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.stream.Collectors;

/** Answers the cases on standard input; tests/codegen/builders.rs describes them. */
final class Driver {
  private Driver() {}

  private static String decode(String word) {
    var text = new StringBuilder();
    for (String code : word.isEmpty() ? new String[0] : word.split(",")) {
      text.appendCodePoint(Integer.parseInt(code));
    }
    return text.toString();
  }

  private static Object argument(Class<?> type, String word) throws ReflectiveOperationException {
    if (type.isEnum()) {
      Object parsed = type.getMethod("parse", String.class).invoke(null, decode(word));
      return ((Optional<?>) parsed).orElse(null);
    }
    if (type == LocalDate.class) {
      return LocalDate.parse(word.substring(1));
    }
    return type == long.class ? Long.valueOf(word.substring(1)) : decode(word);
  }

  private static String hex(Object value) {
    return HexFormat.of().formatHex(value.toString().getBytes(StandardCharsets.UTF_8));
  }

  private static String answer(String[] words) throws ReflectiveOperationException {
    var keys = words[2].isEmpty() ? new ShopKeys() : ShopKeys.forEnv(decode(words[2]));
    var methods = Arrays.stream(ShopKeys.class.getMethods());
    Method method = methods.filter(each -> each.getName().equals(words[1])).findAny().get();
    var arguments = new Object[method.getParameterCount()];
    for (int i = 0; i < arguments.length; i++) {
      arguments[i] = argument(method.getParameterTypes()[i], words[3 + i]);
    }
    Object result = method.invoke(keys, arguments);
    if (result instanceof Optional<?> params) {
      if (params.isEmpty()) {
        return "refused";
      }
      var values = new StringJoiner(" ");
      Class<?> type = params.get().getClass();
      for (var parameter : type.getConstructors()[0].getParameters()) {
        values.add(hex(type.getMethod(parameter.getName()).invoke(params.get())));
      }
      return values.toString();
    }
    if (result instanceof List<?> names) {
      return names.stream().map(Driver::hex).collect(Collectors.joining(" "));
    }
    return result instanceof Duration ttl ? Long.toString(ttl.toMillis()) : hex(result);
  }

  public static void main(String[] arguments) throws Exception {
    for (String line : new String(System.in.readAllBytes(), StandardCharsets.UTF_8).split("\n")) {
      try {
        System.out.println(answer(line.split("\t", -1)));
      } catch (NumberFormatException | DateTimeParseException hasNoValue) {
        System.out.println("refused");
      } catch (InvocationTargetException error) {
        if (!(error.getCause() instanceof IllegalArgumentException)) {
          throw error;
        }
        System.out.println("refused");
      }
    }
  }
}
