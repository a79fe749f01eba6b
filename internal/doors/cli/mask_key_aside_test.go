package cli

import (
	"testing"

	"github.com/wapgate/wapgate/internal/lake"
	"github.com/wapgate/wapgate/internal/measure/mask/token"
	"github.com/wapgate/wapgate/internal/test/laketest"
)

func TestTokensThatWereSetAsideBeforeARotationAreNotTakenForNewOnes(t *testing.T) {
	s := newShop(t)
	s.configure("tables:", "tables:\n  crm.visits: {quarantine: {table: crm.rejects, max: 50%}, expect: [{not_null: [load]}]}")
	loadWithABadRow := func(key, branch, visitor string) {
		s.write("load.csv", "load,email\n1,"+person(1)+"\n1,"+visitor+"\n,"+visitor+"\n")
		s.under(key, 0, "import load.csv --table crm.visits --branch "+branch)
		s.run(0, "quarantine "+branch)
		s.finds(0, "publish "+branch)
	}
	loadWithABadRow(oldKey, "before", person(2))
	s.under(newKey, 0, "key rotate mask --key ciso.key", "crm.rejects.email has rows that were set aside under a retired mask key")
	s.load(0, newKey, "visits reload --mode overwrite", 1, 3)
	s.approve("reload", "cfo")
	s.run(0, "publish reload")
	loadWithABadRow(newKey, "after", person(3))

	// The newer row's token is on main, and must not vouch for the older one's.
	s.write("all.csv", s.run(0, "query --format csv 'SELECT 7 AS load, email FROM crm.rejects'"))
	s.run(0, "import all.csv --table crm.visits --branch all")
	s.finds(1, "eval all", "retired_mask_key")
	s.write("newer.csv", "load,email\n7,"+token.Of([]byte(newKey), person(3))+"\n")
	s.run(0, "import newer.csv --table crm.visits --branch newer")
	s.finds(0, "eval newer")

	// A writer that states the new key may still copy an old token.
	old := token.Of([]byte(oldKey), person(2))
	s.write("half.csv", "load,email\n7,"+old+"\n7,"+person(1)+"\n")
	s.under(newKey, 0, "import half.csv --table crm.visits --branch half")
	s.finds(1, "eval half", "retired_mask_key")
	s.on("copied").With(lake.KeyMaskKey, newID).Append([]any{7, old})
	s.finds(1, "eval copied", "retired_mask_key")
	s.on("daily").With(lake.KeyMaskKey, newID).Append(s.rows(newKey, 1, 4)...)
	s.finds(0, "eval daily")

	s.on("forget").Delete(laketest.Where("email", token.Of([]byte(newKey), person(2))))
	s.approve("forget", "cfo")
	s.run(0, "publish forget --erasure", "Some tokens of crm.rejects.email were made under a retired mask key")

	// This erasure's block lists the visits too, which it leaves alone. They keep their key, though the adoption has none.
	s.run(0, "adopt --key cfo.key")
	s.lake.Table("crm.rejects").Branch("empty").As("etl").Delete(laketest.All)
	s.approve("empty", "cfo")
	s.run(0, "publish empty --erasure")
	s.under(newKey, 0, "key rotate mask", "No column holds tokens under a retired key")
}
