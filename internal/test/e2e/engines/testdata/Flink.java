import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.table.gateway.SqlGateway;
import org.apache.flink.table.gateway.service.context.DefaultContext;
import org.apache.flink.table.gateway.service.session.SessionManager;

/** Runs a Flink cluster and its SQL gateway in one JVM. Each argument is a setting, as KEY=VALUE. */
public class Flink {
  public static void main(String[] args) throws Exception {
    var settings = new Configuration();
    for (var arg : args) {
      var setting = arg.split("=", 2);
      settings.setString(setting[0], setting[1]);
    }
    new MiniCluster(new MiniClusterConfiguration.Builder().setConfiguration(settings).build()).start();
    var gateway = new SqlGateway(settings, SessionManager.create(new DefaultContext(settings, List.of())));
    gateway.start();
    gateway.waitUntilStop();
  }
}
