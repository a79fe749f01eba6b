/** Starts Trino's server, which has no main class in trino-main. */
public class Launch {
  public static void main(String[] args) {
    new io.trino.server.Server().start(args[0]);
  }
}
