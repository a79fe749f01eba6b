package publishing

import (
	"maps"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/wapgate/wapgate/internal/test/resttest"
)

func TestDoctorLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.wapgate(done, "doctor --read-only")
	if made := w.glob("state"); len(made) > 0 {
		t.Errorf("made %v", made)
	}
	w.wapgate(done, "doctor").says("commits several tables in one transaction", "sales.items: format version 2", "a ledger of 0 blocks", "first publish will make")
	if left := w.glob("state/*"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func TestDoctorNamesEveryFaultAtOnce(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.behindREST(resttest.Options{NoTransactions: true})
	delete(w.config, "state")
	w.config["signer"] = "lost.key"
	w.set("tables", `{"sales.orders": {"owner": "legal"}, "sales.item": {}}`)
	w.set("kpis", `{"orders": {"table": "sales.orders", "sql": "count(*)", "approvers": "audit"}}`)
	for _, path := range w.Files(".parquet") {
		w.check(os.Truncate(path, 100))
	}
	w.wapgate(failed, "doctor").says(
		"rest: cannot commit several tables", "the nearest are sales.items", "cut short", "the ledger would be lost",
		"lost.key", "holds the role legal", "sales.item has no owner", "role audit, which approves the moves of orders")
}

func TestDoctorGoesOnPastAMissingCatalog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.seen["uri"] = "sqlite:///absent.db"
	var diagnosis struct {
		OK     bool
		Probes []struct{ Area, Status string }
	}
	w.wapgate(failed, "doctor --format json").says("absent.db").decode(&diagnosis)
	status := map[string]string{}
	for _, probe := range diagnosis.Probes {
		status[probe.Area] = probe.Status
	}
	if diagnosis.OK || status["catalog"] != "fail" || status["state"] != "ok" || status["keys"] != "ok" {
		t.Errorf("got %+v", diagnosis)
	}
}

func TestDoctorNamesCatalogsThatCannotWork(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.behindREST(resttest.Options{Wrap: answering("/config", func(answer map[string]any) {
		answer["overrides"].(map[string]any)["nessie.is-nessie-catalog"] = "true"
	})})
	w.wapgate(failed, "doctor").says("this server is Nessie", "refuses every Iceberg ref but main")

	w.behindREST(resttest.Options{Wrap: answering("/config", func(answer map[string]any) {
		answer["endpoints"] = []string{"GET /v1/{prefix}/namespaces/{namespace}/tables", "GET /v1/{prefix}/namespaces/{namespace}/tables/{table}"}
	})})
	w.wapgate(failed, "doctor").says("no endpoint that commits")
	w.wapgate(done, "doctor --read-only").says("no endpoint that commits", "sales.items: format version 2")

	const unity = "/api/2.1/unity-catalog/iceberg-rest"
	w.behindREST(resttest.Options{Wrap: func(next http.Handler) http.Handler { return http.StripPrefix(unity, next) }})
	w.seen["uri"] += unity
	w.wapgate(done, "doctor").says("looks like Unity Catalog")

	w.seen["type"] = "nessie"
	w.wapgate(failed, "doctor").says(`"nessie" cannot work`, "one snapshot", "a ledger of 0 blocks")
	w.seen = map[string]string{"catalog-impl": "org.apache.iceberg.hadoop.HadoopCatalog", "warehouse": w.Dir}
	w.wapgate(failed, "eval b").says(`"hadoop" cannot work`, "renaming a file")
}

func TestDoctorNamesIgnoredSettingsThatMatter(t *testing.T) {
	t.Parallel()
	w := shop(t)
	maps.Copy(w.seen, map[string]string{
		"s3.sse.type": "s3", "s3.multipart.num-threads": "4", "s3.delete-enabled": "true", "glue.lakeformation-enabled": "false",
		"client.factory": "org.apache.iceberg.aws.AssumeRoleAwsClientFactory", "py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO",
	})
	if r := w.wapgate(done, "doctor"); strings.Contains(r.stdout.String(), "ignores") {
		t.Errorf("harmless settings gave:\n%s", &r.stdout)
	}
	maps.Copy(w.seen, map[string]string{"s3.acl": "private", "s3.delete-enabled": "false", "s3.sse.typ": "kms", "gcs.encryption-key": "hush"})
	w.behindREST(resttest.Options{Wrap: answering("/config", func(answer map[string]any) {
		answer["defaults"] = map[string]string{"s3.write.tags.class": "secret", "s3.signer.uri": "unused"}
	})})
	r := w.wapgate(done, "doctor").says("ignores s3.acl", "ignores s3.delete-enabled", "s3.sse.typ: it knows no such property",
		"ignores gcs.encryption-key", "ignores s3.write.tags.class")
	if out := r.stdout.String(); strings.Count(out, "ignores") != 5 || strings.Contains(out, "hush") {
		t.Errorf("got:\n%s", out)
	}
	w.seen["s3.sse.type"] = "aes"
	w.wapgate(failed, "doctor").says("s3.sse.type must be")
}
