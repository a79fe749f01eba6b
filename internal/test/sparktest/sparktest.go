// Package sparktest starts Apache Spark and Iceberg's Java REST catalog on
// loopback. Starting one takes many seconds, so subtests should share it.
package sparktest

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/wapgate/wapgate/internal/test/testenv"
)

// Start runs a Spark Connect server with the Iceberg runtime, until the test
// ends, and returns its URL. It has no Iceberg catalog: sessions name their own.
// Each of the settings is KEY=VALUE.
func Start(t testing.TB, settings ...string) string {
	t.Helper()
	home, dir := sparkHome(t), t.TempDir()
	iceberg := testenv.Jars(t, "spark", "org.apache.iceberg:iceberg-spark-runtime-4.1_2.13:"+icebergVersion, sqliteDriver)
	port := strconv.Itoa(testenv.FreePorts(t, 1)[0])
	args := []string{
		"--master", "local[2]", "--driver-memory", "2g", "--driver-class-path", testenv.ClassPath(iceberg), "--driver-java-options", testenv.JVMFlags,
		"--class", "org.apache.spark.sql.connect.service.SparkConnectServer",
	}
	for _, setting := range append([]string{
		"spark.sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
		"spark.connect.grpc.binding.address=127.0.0.1",
		"spark.connect.grpc.binding.port=" + port,
		"spark.driver.host=127.0.0.1",
		"spark.ui.enabled=false",
		"spark.log.level=WARN",
		"spark.local.dir=" + dir,
		"spark.sql.catalogImplementation=in-memory",
		// Tables are tiny, so planning is all the cost.
		"spark.sql.shuffle.partitions=1",
		"spark.default.parallelism=1",
		"spark.sql.adaptive.enabled=false",
		"spark.sql.codegen.wholeStage=false",
	}, settings...) {
		args = append(args, "--conf", setting)
	}
	cmd := exec.Command(filepath.Join(home, "bin", "spark-submit"), args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "SPARK_HOME="+home, "SPARK_LOCAL_IP=127.0.0.1", "SPARK_LOCAL_HOSTNAME=localhost")
	testenv.Serve(t, cmd, syscall.SIGTERM, func() error {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return "sc://127.0.0.1:" + port
}

// Catalog returns the session settings that give Spark an Iceberg catalog.
func Catalog(name string, properties map[string]string) map[string]string {
	prefix := "spark.sql.catalog." + name
	settings := map[string]string{
		prefix: "org.apache.iceberg.spark.SparkCatalog",
		// Tests read what wapgate has just committed.
		prefix + ".cache-enabled": "false",
	}
	for key, value := range properties {
		settings[prefix+"."+key] = value
	}
	return settings
}

// Dbt returns the path of dbt, with its Spark adapter. The variable SPARK_REMOTE tells it of the server.
func Dbt(t testing.TB) string {
	t.Helper()
	python := testenv.Python(t, "dbt-spark", "dbt-core==1.10.23", "dbt-spark==1.11.0", "pyspark-client==4.1.3")
	return filepath.Join(filepath.Dir(python), "dbt")
}
