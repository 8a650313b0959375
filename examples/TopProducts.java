import com.google.gson.Gson;
import com.google.gson.JsonArray;
import java.io.IOException;
import java.math.BigDecimal;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * Prints a city's best-selling products, with SQL over HTTP. The JDK has no JSON, so it needs Gson.
 *
 * <pre>java -cp /usr/share/java/gson.jar TopProducts.java http://localhost:9180 Oslo 9.95</pre>
 *
 * <p>PROMSEL_TOKEN is the token, if the server wants one.
 */
public final class TopProducts {
  private static final int TRY_AGAIN = 75;
  private static final Gson JSON = new Gson();

  // Parameters are never read as SQL, so they can come from anyone.
  private static final String SQL =
      "SELECT product, count(*), sum(amount) FROM sales WHERE city = ? AND amount >= ?"
          + " GROUP BY product ORDER BY sum(amount) DESC LIMIT 10";

  record Failure(String code, String message) {}

  // In a List<Object>, Gson would round each number to a double. A JsonArray keeps the digits.
  record Reply(List<JsonArray> rows, Failure error) {}

  private static HttpResponse<String> post(String url, Object body)
      throws IOException, InterruptedException {
    var request =
        HttpRequest.newBuilder(URI.create(url))
            .timeout(Duration.ofSeconds(90))
            .header("Content-Type", "application/json")
            .POST(HttpRequest.BodyPublishers.ofString(JSON.toJson(body)));
    String token = System.getenv("PROMSEL_TOKEN");
    if (token != null && !token.isEmpty()) {
      request.header("Authorization", "Bearer " + token);
    }
    // A program that asks more than once keeps one client, and so its connections.
    var client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    return client.send(request.build(), HttpResponse.BodyHandlers.ofString());
  }

  private static int printTopProducts(String server, String city, String leastAmount)
      throws IOException, InterruptedException {
    var request = Map.of("sql", SQL, "parameters", List.of(city, leastAmount));
    var response = post(server + "/v1/sql", request);
    var reply = JSON.fromJson(response.body(), Reply.class);
    if (response.statusCode() != 200) {
      System.err.println(reply.error().code() + ": " + reply.error().message());
      return response.statusCode() == 503 || response.statusCode() == 504 ? TRY_AGAIN : 1;
    }
    var total = new BigDecimal("0.00");
    for (JsonArray row : reply.rows()) {
      String product = row.get(0).isJsonNull() ? "(none)" : row.get(0).getAsString();
      BigDecimal amount = row.get(2).getAsBigDecimal();
      System.out.println(product + "\t" + row.get(1).getAsLong() + "\t" + amount.toPlainString());
      total = total.add(amount);
    }
    System.out.println("total\t" + total.toPlainString());
    return 0;
  }

  public static void main(String[] args) throws InterruptedException {
    if (args.length != 3) {
      System.err.println("usage: TopProducts URL CITY LEAST_AMOUNT");
      System.exit(2);
    }
    try {
      System.exit(printTopProducts(args[0], args[1], args[2]));
    } catch (IOException error) {
      System.err.println("unavailable: " + error);
      System.exit(TRY_AGAIN);
    }
  }
}
