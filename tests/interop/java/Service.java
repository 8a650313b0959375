import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.hadoop.hbase.thrift.generated.Hbase;
import org.apache.hadoop.hbase.thrift2.generated.THBaseService;
import org.apache.thrift.protocol.TProtocol;

/** The two Thrift services, as HBase's own generated classes define them. */
enum Service {
  THRIFT1(Hbase.Iface.class, Hbase.Client::new),
  THRIFT2(THBaseService.Iface.class, THBaseService.Client::new);

  final Class<?> generated;
  final Map<String, Method> methods = new TreeMap<>();
  final Function<TProtocol, Object> newClient;

  Service(Class<?> face, Function<TProtocol, Object> newClient) {
    this.generated = face.getEnclosingClass();
    this.newClient = newClient;
    Arrays.stream(face.getMethods()).forEach(method -> methods.put(method.getName(), method));
  }

  Call call(String method, Object... args) {
    return new Call(this, method, Arrays.asList(args));
  }

  @Override
  public String toString() {
    return name().toLowerCase();
  }
}
