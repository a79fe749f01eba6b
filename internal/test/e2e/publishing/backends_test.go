package publishing

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go/table"

	"github.com/wapgate/wapgate/internal/lake/catalogs"
	"github.com/wapgate/wapgate/internal/report"
	"github.com/wapgate/wapgate/internal/test/laketest"
	"github.com/wapgate/wapgate/internal/test/resttest"
	"github.com/wapgate/wapgate/internal/test/sparktest"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

// lifeCycle audits, publishes, rebases, rolls back and imports on a shop. It seals five blocks.
func (w *world) lifeCycle(flags string) {
	w.Helper()
	w.wapgate(done, "doctor")
	w.load("a", 3)
	w.load("b", 4)
	w.orders.Branch("b").DeletePositions(laketest.Where("id", 1))
	if r := w.lands(1, "publish a "+flags); *r.KPIs[0].Baseline != "3" || *r.KPIs[0].Branch != "6" {
		w.Errorf("the total went from %s to %s", *r.KPIs[0].Baseline, *r.KPIs[0].Branch)
	}
	w.wapgate(conflict, "publish b "+flags)
	w.approve("b")
	w.lands(2, "publish b --rebase "+flags)
	w.rollBack("1", 3, flags)
	w.holds(w.orders, 2, 4)
	w.holds(w.items, 1, 2, 4)
	w.imports(flags)
	w.wapgate(done, "verify")
}

// imports makes a table, and then overwrites a part of it with rows that have a new column.
func (w *world) imports(flags string) {
	w.Helper()
	w.write("first.csv", []byte("id,day\n1,1\n2,2\n"))
	w.write("again.csv", []byte("id,day,reason\n3,2,late\n"))
	w.wapgate(done, "import first.csv --table sales.refunds --branch first --create --partition-by day")
	w.wapgate(done, "import first.csv --table sales.refunds --branch first").says("skipped")
	w.lands(4, "publish first "+flags)
	w.wapgate(done, "import again.csv --table sales.refunds --branch again --mode overwrite --where day=2")
	columns := func() int {
		return must(w.Catalog.LoadTable(w.Context(), table.Identifier{"sales", "refunds"})).Schema().NumFields()
	}
	before := columns()
	w.approve("again")
	w.lands(5, "publish again "+flags)
	if after := columns(); before != 2 || after != 3 {
		w.Errorf("main had %d columns before the publish, and %d after", before, after)
	}
	w.holds(w.Table("sales.refunds"), 1, 3)
}

func TestLocationsWithOneSlashAreRead(t *testing.T) {
	t.Parallel()
	shop(t, map[string]string{"warehouse": "file:" + t.TempDir()}).lifeCycle("")
}

func TestPyIcebergReadsWhatIsPublishedInAFolderWithOddCharacters(t *testing.T) {
	t.Parallel()
	parent := t.TempDir()
	w := newWorld(t, map[string]string{"warehouse": "file://" + parent + "/my lake é 50%25"})
	w.pyIceberg(`
import pyarrow as pa
catalog.create_namespace("sales")
t = catalog.create_table("sales.orders", pa.schema([("id", pa.int64()), ("place", pa.string())]))
with t.update_spec() as spec:
    spec.add_identity("place")
t.append(pa.table({"id": [1], "place": ["São Paulo/a=b"]}))
t.manage_snapshots().create_branch(t.current_snapshot().snapshot_id, "a").commit()
t.append(pa.table({"id": [2], "place": ["100%"]}), branch="a")
`, "")
	w.write("rows.csv", []byte("id,place\n3,a/b\n"))
	w.wapgate(done, "import rows.csv --table sales.orders --branch b")
	w.wapgate(done, "import rows.csv --table sales.items --branch b --create")
	w.lands(1, "publish a")
	w.lands(2, "publish b --rebase")
	w.pyIceberg(`print(ids("sales.orders"), ids("sales.items"))`, "[1, 2, 3] [3]")
	if folders := must(os.ReadDir(parent)); len(folders) != 1 {
		t.Errorf("files were written outside the warehouse: %v", folders)
	}
}

func TestCatalogIsFoundInPyIcebergsFile(t *testing.T) {
	t.Parallel()
	w := shop(t)
	w.load("b", 3)
	w.write(".pyiceberg.yaml", fmt.Appendf(nil, "catalog:\n  default:\n    uri: %s\n", w.Props["uri"]))
	w.seen = map[string]string{"name": "default"}
	w.lands(1, "publish b")
	w.bothHold(1, 2, 3)
}

func TestTokenExpiresMidAuditOnPagedNestedNamespaces(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.set("tables", `{"emea.sales.*": {}}`)
	delete(w.config, "kpis")
	var tables []*laketest.Table
	for _, name := range []string{"a", "b", "c"} {
		tables = append(tables, w.stocked("emea.sales."+name))
		tables[len(tables)-1].Branch("b").Append(row(3, 3))
	}
	var mu sync.Mutex
	var token, uses int
	w.behindREST(resttest.Options{Wrap: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			switch {
			case r.URL.Path == "/v1/oauth/tokens":
				token, uses = token+1, 0
				out.Header().Set("Content-Type", "application/json")
				_, _ = fmt.Fprintf(out, `{"access_token": "t%d", "token_type": "bearer", "expires_in": 3600}`, token)
			case r.Header.Get("Authorization") != fmt.Sprint("Bearer t", token) || uses == 6:
				resttest.Fail(out, http.StatusUnauthorized)
			default:
				uses++
				next.ServeHTTP(out, r)
			}
		})
	}})
	w.seen["credential"] = "etl:secret"
	w.lands(1, "publish b")
	for _, each := range tables {
		w.holds(each, 1, 2, 3)
	}
	if token < 2 {
		t.Errorf("only %d token was issued", token)
	}
}

// jdbcTables are the tables of Java's JdbcCatalog in its default layout, which has no iceberg_type.
const jdbcTables = `
CREATE SCHEMA java;
CREATE TABLE java.iceberg_tables (catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
	metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), PRIMARY KEY (catalog_name, table_namespace, table_name));
CREATE TABLE java.iceberg_namespace_properties (catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL,
	property_key VARCHAR(255), property_value VARCHAR(1000), PRIMARY KEY (catalog_name, namespace, property_key))`

func TestSlowPostgres(t *testing.T) {
	testenv.Slow(t)
	uri := testenv.Postgres(t)
	db := must(sql.Open("pgx", uri))
	defer func() { _ = db.Close() }()

	t.Run("publishers race", func(t *testing.T) {
		w := shop(t, map[string]string{"uri": strings.Replace(uri, "postgresql:", "postgresql+psycopg2:", 1)})
		w.lifeCycle("")
		var runs []*run
		for id := 10; id < 14; id++ {
			w.load(fmt.Sprint("job", id), id)
			runs = append(runs, w.command(fmt.Sprint("publish job", id)))
		}
		winners := []int{1, 2, 4}
		for _, r := range runs {
			w.check(r.Start())
		}
		for i, r := range runs {
			if err := r.Wait(); err == nil {
				winners = append(winners, 10+i)
			} else {
				r.exited(conflict, err)
			}
		}
		if w.holds(w.items, winners...); len(winners) != 4 {
			t.Errorf("of four fast-forwards from one base, these landed: %v", winners[3:])
		}
		w.wapgate(done, "verify")
	})

	t.Run("JdbcCatalog's tables", func(t *testing.T) {
		must(db.Exec(jdbcTables))
		jdbc := "jdbc:" + strings.Replace(uri, "wapgate:wapgate@", "", 1) + "&currentSchema=java"
		shop(t, map[string]string{"type": "jdbc", "uri": jdbc, "jdbc.user": "wapgate", "jdbc.password": "wapgate"}).lifeCycle("")
		var columns, rows int
		must(0, db.QueryRow(`SELECT count(*), (SELECT count(*) FROM java.iceberg_tables) FROM information_schema.columns
			WHERE table_schema = 'java' AND table_name = 'iceberg_tables'`).Scan(&columns, &rows))
		if columns != 5 || rows != 3 {
			t.Errorf("the table has %d columns and %d rows", columns, rows)
		}
	})
}

func TestSlowJavaRESTServer(t *testing.T) {
	testenv.Slow(t)
	w := shop(t, map[string]string{"type": "rest", "uri": sparktest.RESTServer(t), "warehouse": ""})
	w.lifeCycle("")

	w.set("tables", `{"sales.*": {}, "sales.emea.*": {}}`)
	nested := w.stocked("sales.emea.orders")
	nested.Branch("c").Append(row(5, 3))
	w.items.Branch("c").Append(row(5, 3))
	w.lands(6, "publish c")
	w.holds(nested, 1, 2, 5)

	nested.Branch("d").Append(row(6, 3))
	w.writtenByAFastClock(nested)
	w.wapgate(failed, "publish d").says("a clock that is ahead")
	w.holds(nested, 1, 2, 5)
	w.sealed(6)
}

func TestSlowGlue(t *testing.T) {
	testenv.Slow(t)
	props := moto(t)
	w := shop(t, props)
	w.load("two", 9)
	w.wapgate(done, "doctor").says("glue: cannot commit several tables")
	w.wapgate(failed, "publish two").says("--non-atomic")
	w.lifeCycle("--non-atomic")
	w.refusesStaleCommits()
	w.keepsGlueEntry()
	w.knowsItsOwnCommitOnGlue()
	w.keepsMetadata(6)
}

func TestSlowHive(t *testing.T) {
	testenv.Slow(t)
	w := shop(t, hive(t, true))
	w.wapgate(done, "doctor").says("hive: cannot commit several tables")
	w.lifeCycle("--non-atomic")
	w.refusesStaleCommits()
	w.losesNoLocklessCommitOnHive()
}

func TestSlowHiveThatCannotCheckAPointerRefusesOnlyLocklessTables(t *testing.T) {
	testenv.Slow(t)
	w := newWorld(t, hive(t, false))
	w.Create("sales.orders", "id long").Apply(setProperty("engine.hive.lock-enabled", "false")...)
	_, _, err := w.Catalog.CommitTable(w.Context(), table.Identifier{"sales", "orders"}, nil, setProperty("k", "v"))
	if !errors.Is(err, catalogs.ErrRejected) || !strings.Contains(err.Error(), "lock-enabled=false") {
		t.Errorf("got %v", err)
	}
}

// refusesStaleCommits checks what only a race would show of a catalog that wapgate's own process validates for.
func (w *world) refusesStaleCommits() {
	w.Helper()
	for _, c := range []table.TableCommit{
		{Requirements: []table.Requirement{table.AssertRefSnapshotID("main", nil)}},
		{Updates: []table.Update{table.NewAddSnapshotUpdate(&table.Snapshot{SnapshotID: 7, SequenceNumber: 1, TimestampMs: time.Now().UnixMilli()})}},
	} {
		if _, _, err := w.Catalog.CommitTable(w.Context(), w.orders.Load().Identifier(), c.Requirements, c.Updates); !errors.Is(err, table.ErrCommitFailed) {
			w.Errorf("want a conflict, got %v", err)
		}
	}
}

func TestSlowGoogleCloudStorage(t *testing.T) {
	testenv.Slow(t)
	props := fakeGCS(t)
	t.Setenv("STORAGE_EMULATOR_HOST", props["gcs.service.host"])
	w := shop(t, props)
	w.env = append(w.env, "STORAGE_EMULATOR_HOST="+props["gcs.service.host"])
	w.lifeCycle("")
}

func TestSlowAzure(t *testing.T) {
	testenv.Slow(t)
	props := azurite(t)
	w := shop(t, props)
	w.env = append(w.env, "AZURE_STORAGE_ACCOUNT=wapgate", "AZURE_STORAGE_CONNECTION_STRING="+props["adls.connection-string"])
	w.wapgate(done, "key generate gate")
	w.config["signer"], w.config["state"] = "gate.key", "azblob://lake/state"
	w.lifeCycle("")
	w.config["state"] = "azblob://no-lake/state"
	w.wapgate(failed, "log").says("ContainerNotFound")
}

// A tap stands in front of S3. It counts the bytes of data files, and can refuse to serve them.
type tap struct {
	url     string
	sent    atomic.Int64
	refusal atomic.Pointer[func(http.ResponseWriter) http.ResponseWriter]
}

func newTap(t *testing.T, endpoint string) *tap {
	tap, proxy := new(tap), httputil.NewSingleHostReverseProxy(must(url.Parse(endpoint)))
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch refusal := tap.refusal.Load(); {
		case !strings.HasSuffix(r.URL.Path, ".parquet"):
			proxy.ServeHTTP(out, r)
		case refusal != nil:
			(*refusal)(out)
		default:
			proxy.ServeHTTP(counting{out, &tap.sent}, r)
		}
	}))
	t.Cleanup(server.Close)
	tap.url = server.URL
	return tap
}

func TestSlowS3(t *testing.T) {
	testenv.Slow(t)
	s3 := testenv.S3(t)
	at := func(scheme, folder string) map[string]string {
		props := s3.Properties()
		props["warehouse"] = scheme + "://" + s3.Bucket + "/" + folder
		return props
	}

	t.Run("tables at s3a and the state in the bucket, by the environment's credentials", func(t *testing.T) {
		w := shop(t, at("s3a", "whole"))
		maps.DeleteFunc(w.seen, func(key, _ string) bool { return strings.HasPrefix(key, "s3.") && key != "s3.endpoint" })
		for name, value := range s3.Environment() {
			w.env = append(w.env, name+"="+value)
		}
		w.wapgate(done, "key generate gate")
		w.config["signer"], w.config["state"] = "gate.key", "s3://"+s3.Bucket+"/state?use_path_style=true"
		w.lifeCycle("")
		w.pyIceberg(`print(ids("sales.orders"), ids("sales.items"))`, "[2, 4] [1, 2, 4]")
	})

	t.Run("a customer key", func(t *testing.T) { worksUnderACustomerKey(t, s3) })

	t.Run("vended credentials", func(t *testing.T) {
		w := shop(t, at("s3", "vended"))
		w.Create("sales.refunds", "id long, day int", laketest.PartitionBy("day")) // The stand-in server creates none.
		w.behindREST(resttest.Options{Vended: s3.Properties()})
		w.seen["s3.secret-access-key"] = "not the secret"
		w.lifeCycle("")
	})

	t.Run("only footers and the needed columns are fetched", func(t *testing.T) {
		w, tap := newWorld(t, at("s3", "wide")), newTap(t, s3.Endpoint)
		w.seen["s3.endpoint"] = tap.url
		orders, noise := w.Create("sales.orders", "id long, photo binary"), rand.NewChaCha8([32]byte{})
		const photos, size = 200, 10_000
		for range 2 {
			var rows []any
			for range photos {
				rows = append(rows, []any{1, must(io.ReadAll(io.LimitReader(noise, size)))})
			}
			orders.Main().Append(rows...)
		}
		orders.Branch("b").Append([]any{1, []byte("small")})
		var r report.Report
		w.wapgate(done, "eval b --format json").decode(&r)
		t.Logf("fetched %d bytes of %d", tap.sent.Load(), 2*photos*size)
		if sent := tap.sent.Load(); *r.KPIs[0].Branch != "401" || sent == 0 || sent > 2*photos*size/20 {
			t.Errorf("fetched %d bytes, for a total of %s", sent, *r.KPIs[0].Branch)
		}
	})

	t.Run("a store that fails is never a pass", func(t *testing.T) {
		w, tap := shop(t, at("s3", "faults")), newTap(t, s3.Endpoint)
		w.load("b", 3)
		w.seen["s3.endpoint"] = tap.url
		for code, status := range map[string]int{"ExpiredToken": 400, "AccessDenied": 403, "SlowDown": 503} {
			tap.refusal.Store(new(refuse(status, code)))
			w.wapgate(failed, "publish b").says(code, ".parquet")
		}
		tap.refusal.Store(new(refuse(403, "AccessDenied")))
		w.wapgate(failed, "doctor").says("sales.orders", "AccessDenied")

		gone := httptest.NewServer(nil)
		gone.Close()
		w.seen["s3.endpoint"] = gone.URL
		w.wapgate(failed, "publish b").says("connection refused")
		w.seen["s3.endpoint"], w.seen["s3.secret-access-key"] = s3.Endpoint, "not the secret"
		w.wapgate(failed, "publish b").says("SignatureDoesNotMatch")
		w.bothHold(1, 2)
	})
}
