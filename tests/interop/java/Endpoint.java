import java.lang.reflect.InvocationTargetException;
import java.util.EnumMap;
import java.util.Map;
import org.apache.thrift.TException;
import org.apache.thrift.protocol.TBinaryProtocol;
import org.apache.thrift.protocol.TProtocolException;
import org.apache.thrift.transport.TSocket;
import org.apache.thrift.transport.TTransportException;

/** A system under test: a connection to each of its services. */
final class Endpoint {
  private static final int TIMEOUT_MS = 180_000; // only so that a hang ends

  private final String name;
  private final Map<Service, Object> clients = new EnumMap<>(Service.class);

  /** {@code ports} is "PORT1,PORT2", on loopback. */
  Endpoint(String name, String ports) throws TTransportException {
    this.name = name;
    for (Service service : Service.values()) {
      var socket = new TSocket("127.0.0.1", Integer.parseInt(ports.split(",")[service.ordinal()]));
      socket.setTimeout(TIMEOUT_MS);
      socket.open();
      clients.put(service, service.newClient.apply(new TBinaryProtocol(socket)));
    }
  }

  /** Throws if the connection fails or the reply is malformed, as nothing can follow that. */
  Reply send(Call call) {
    Object[] args =
        call.args().stream()
            .map(arg -> arg instanceof Twins.Scanner scanner ? scanner.ids().get(this) : arg)
            .toArray();
    try {
      Object client = clients.get(call.service());
      return new Reply(call.service().methods.get(call.method()).invoke(client, args), null);
    } catch (InvocationTargetException thrown) {
      if (thrown.getCause() instanceof TException error
          && !(error instanceof TTransportException || error instanceof TProtocolException)) {
        return new Reply(null, error);
      }
      throw new IllegalStateException(name + " did not answer " + call, thrown.getCause());
    } catch (IllegalAccessException impossible) {
      throw new AssertionError(impossible);
    }
  }
}
