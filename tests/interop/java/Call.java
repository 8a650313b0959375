import java.util.List;
import java.util.stream.Collectors;

/** A request. Its arguments are those of the generated client, but see {@link Twins.Scanner}. */
record Call(Service service, String method, List<Object> args) {
  String name() {
    return service + "." + method;
  }

  boolean isRead() {
    return method.matches("(get|exists|is|list|scanner|tableExists).*|(open|close)Scanner");
  }

  @Override
  public String toString() {
    return args.stream()
        .map(Printer.PLAIN::print)
        .collect(Collectors.joining(", ", name() + "(", ")"));
  }
}
