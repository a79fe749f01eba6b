package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/wapgate/wapgate/internal/test/laketest"
)

// rowsAt returns a query's CSV, with spaces between its lines.
func (o *office) rowsAt(when, sql string) string {
	o.Helper()
	return strings.Join(strings.Fields(o.run(0, fmt.Sprintf("query --format csv %s '%s'", when, sql))), " ")
}

// instant returns a flag for now. Iceberg's logs count in milliseconds, so it keeps one clear on each side.
func instant() string {
	time.Sleep(2 * time.Millisecond)
	defer time.Sleep(2 * time.Millisecond)
	return "--at " + time.Now().UTC().Format(time.RFC3339Nano)
}

const orderIDs = "SELECT id FROM sales.orders ORDER BY 1"

func TestThePastOfEveryKindOfBlockAndOfCommitsThatPassedNoGate(t *testing.T) {
	o := newOffice(t)
	o.configure("tables:", "tables:\n  sales.stock: {}")
	stock := o.lake.Create("sales.stock", "sku long")
	stock.Main().Append([]any{70})
	o.run(2, "query "+instant()+" 'SELECT 1'", "before the ledger's first block")
	tooEarly := instant()
	o.run(0, "adopt --key cfo.key") // 1
	o.sell("one", 3, "1.00")
	o.sell("one", 4, "1.00")
	written := instant()
	o.run(0, "publish one") // 2
	published := instant()
	o.orders.Main().Append([]any{5, "1.00", nil})
	ungated := instant()
	stock.Branch("stock").Append([]any{71})
	o.run(0, "publish stock") // 3
	o.run(0, "lease grant --key ciso.key --to sre --tag pii --for 1h --reason audit")
	late := o.lake.Create("sales.late", "id long")
	o.run(0, "query --as sre 'FROM sales.orders'") // 4
	late.Main().Append([]any{9})
	o.run(3, "rollback 2")
	o.approve("rollback/2", "cfo")
	o.run(0, "rollback 2") // 5
	o.sell("old", 6, "1.00")
	o.orders.Main().Append([]any{7, "1.00", nil})
	beforeRebase := instant()
	o.run(0, "publish old --rebase") // 6
	o.orders.Main().Append([]any{8, "1.00", nil})

	for when, want := range map[string]string{
		"--block 1": "1 2", written: "1 2", "--block 2": "1 2 3 4", published: "1 2 3 4",
		ungated: "1 2 3 4 5", "--block 3": "1 2 3 4 5", "--block 4": "1 2 3 4 5", "--block 5": "1 2 5",
		beforeRebase: "1 2 5 7", "--block 6": "1 2 5 6 7", "--at 0s": "1 2 5 6 7 8",
		"--at " + o.block(2).Time.Format(time.RFC3339Nano): "1 2 3 4",
	} {
		o.equal(when+": "+o.rowsAt(when, orderIDs), when+": id "+want)
	}
	o.equal(o.rowsAt("--block 2", "FROM sales.stock"), "sku 70")
	o.equal(o.rowsAt("--block 6", "FROM SALES.stock ORDER BY 1"), "sku 70 71")
	o.run(2, "query --block 3 'FROM sales.late'", "sales.late can't be read as of block 3: it did not exist yet")
	o.equal(o.rowsAt("--block 4", "FROM sales.late"), "id")
	o.equal(o.rowsAt("--block 5", "FROM sales.late"), "id 9")
	o.equal(o.rowsAt("--block 2", "SELECT epoch_ms(now()) AS t"), fmt.Sprint("t ", o.block(2).Time.UnixMilli()))

	for flags, says := range map[string]string{
		"--block 99": "block 99: no such block", "--block 0": "from 1", "--block x": "invalid argument",
		tooEarly: "before the ledger's first block", "--at 2999-01-01": "in the future", "--at soon": `"soon" is not a date`, "--at=": "is not a date",
		"--block 1 --branch one": "give only one", "--at 1h --branch main": "give only one", "--at 1h --block 1": "give only one",
	} {
		o.run(2, "query "+flags+" '"+orderIDs+"'", says)
	}

	late.Drop()
	o.lake.Create("sales.late", "id long").Main().Append([]any{10})
	o.run(2, "query --block 5 'FROM sales.late'", "did not exist yet")
	stock.Drop()
	o.lake.Create("sales.stock", "sku long").Main().Append([]any{72})
	o.run(2, "query --block 5 'FROM sales.stock'", "dropped and created again after block 3")
}

func TestThePastHasItsOwnSchemaAndHidesWhatEitherTimeHides(t *testing.T) {
	o := newOffice(t)
	o.configure("tables:", "tables:\n  crm.people: {columns: {phone: {tags: [pii]}}}")
	people := o.lake.Create("crm.people", "id int, phone string, mail string '[PII]', town string, birth string, nick string")
	people.Main().Append([]any{1, "MARK-phone", "MARK-mail", "MARK-town", "MARK-birth", "Al"})
	o.run(0, "adopt --key ciso.key") // 1

	people.AddColumns("age long")
	added := instant()
	// The phone loses its tag, the mail is dropped, the town gains a tag and a new name, and the birth gains one and is dropped.
	o.configure("{phone: {tags: [pii]}}", "{city: {tags: [pii]}, birth: {tags: [pii]}}")
	people.RenameColumn("town", "city")
	people.DropColumn("mail")
	people.WidenColumn("id", "long")
	o.run(0, "adopt --key ciso.key") // 2
	o.configure(", birth: {tags: [pii]}", "")
	people.DropColumn("birth")
	o.run(0, "adopt --key ciso.key") // 3

	o.equal(o.rowsAt("", "FROM crm.people"), "id,phone,city,nick,age 1,MARK-phone,***,Al,")
	o.equal(o.rowsAt("--block 1", "FROM crm.people"), "id,phone,mail,town,birth,nick 1,***,***,***,***,Al")
	o.equal(o.rowsAt(added, "FROM crm.people"), "id,phone,mail,town,birth,nick,age 1,***,***,***,***,Al,")
	o.equal(o.rowsAt("--block 1", "SELECT typeof(id) AS t FROM crm.people"), "t INTEGER")

	o.run(0, "lease grant --key ciso.key --to sre --tag pii --table crm.people --column city --for 1h --reason audit")
	o.equal(o.rowsAt("--as sre --block 1", "SELECT town, mail FROM crm.people"), "town,mail MARK-town,***")
	access := o.block(4)
	o.equal([]any{access.Kind, access.Actor, access.Command, access.Read}, "[access sre query [crm.people]]")
}

func TestThePastBringsBackNoErasedRow(t *testing.T) {
	o := newOffice(t)
	o.lake.Create("sales.stock", "sku long").Main().Append([]any{70})
	o.sell("one", 3, "1.00")
	o.run(0, "publish one")
	before := instant()
	o.orders.Branch("forget").As("etl").Delete(laketest.Where("id", 3))
	o.approve("forget", "cfo")
	o.run(0, "publish forget --erasure")
	o.sell("two", 4, "1.00")
	o.run(0, "publish two")

	for _, when := range []string{"--block 1", before} {
		for _, table := range []string{"sales.orders", "base.sales.orders", "SALES.ORDERS"} {
			o.run(2, "query "+when+" 'FROM "+table+"'", "the rows that block 2 erased")
		}
		o.equal(o.rowsAt(when, "FROM sales.stock"), "sku 70")
	}
	o.equal(o.rowsAt("--block 2", orderIDs), "id 1 2")

	_, err := o.lake.Catalog.RenameTable(o.Context(), []string{"sales", "orders"}, []string{"sales", "sold"})
	o.ok(err)
	o.configure("sales.orders:", "sales.sold:")
	o.configure("table: sales.orders", "table: sales.sold")
	o.run(2, "query --block 1 'FROM sales.sold'", "the rows that block 2 erased")
}

func TestAnExpiredPastIsAnErrorAndNeverItsNeighboursRows(t *testing.T) {
	o := newOffice(t)
	first := o.orders.Main().Head()
	o.run(0, "adopt --key cfo.key")
	o.orders.Main().Append([]any{3, "1.00", nil})
	kept := instant()
	middle := o.orders.Main().Append([]any{4, "1.00", nil})
	lost := instant()
	o.orders.Main().Append([]any{5, "1.00", nil})
	newest := instant()
	o.orders.Main().Append([]any{6, "1.00", nil})
	o.orders.AddColumns("note string")
	o.orders.Expire(middle)
	o.run(2, "query "+lost+" '"+orderIDs+"'", fmt.Sprintf("its snapshot of that time, %d, has expired", middle))
	o.equal(o.rowsAt(kept, orderIDs), "id 1 2 3")

	// Without its old metadata, nothing says when the expired snapshot came. The others still have their schemas.
	for file := range o.orders.Load().Metadata().PreviousFiles() {
		o.ok(os.Remove(strings.TrimPrefix(file.MetadataFile, "file://")))
	}
	o.run(2, "query "+kept+" '"+orderIDs+"'", "snapshots have expired")
	o.run(2, "query "+lost+" '"+orderIDs+"'", "snapshots have expired")
	o.equal(o.rowsAt(newest, "FROM sales.orders WHERE id = 4"), "id,revenue,email 4,1.00,")
	o.equal(o.rowsAt("--block 1", orderIDs), "id 1 2")
	o.equal(o.rowsAt(newest, orderIDs), "id 1 2 3 4 5")
	o.orders.Expire(first)
	o.run(2, "query --block 1 '"+orderIDs+"'", fmt.Sprintf("its snapshot of that time, %d, has expired", first))
}

func TestThePastOfATableThatWasSetBackAndReplaced(t *testing.T) {
	o := newOffice(t)
	first := o.orders.Main().Head()
	o.sell("one", 3, "1.50")
	o.run(0, "publish one")
	published := instant()
	o.orders.Main().Set(first)
	setBack := instant()
	o.orders.Replace("id string, revenue long", []any{"x", 7})
	replaced := instant()
	o.orders.Main().Append([]any{"y", 8})

	const all = "SELECT id, revenue FROM sales.orders ORDER BY 1"
	o.equal(o.rowsAt(published, all), "id,revenue 1,600.00 2,400.00 3,1.50")
	o.equal(o.rowsAt(setBack, all), "id,revenue 1,600.00 2,400.00")
	o.equal(o.rowsAt(replaced, all), "id,revenue x,7")
}
