package lake_test

import (
	"encoding/binary"
	"testing"
	"time"

	"github.com/apache/iceberg-go"

	"github.com/wapgate/wapgate/internal/lake"
)

// boundedFile has the same bounds for its first column, and nothing else.
type boundedFile struct {
	iceberg.DataFile
	bound int64
}

func (f boundedFile) LowerBoundValues() map[int][]byte {
	return map[int][]byte{1: binary.LittleEndian.AppendUint64(nil, uint64(f.bound))}
}

func (f boundedFile) UpperBoundValues() map[int][]byte { return f.LowerBoundValues() }

func TestBoundsOfATimestampAreTrustedOnlyInItsOwnUnit(t *testing.T) {
	types := iceberg.PrimitiveTypes
	for _, year := range []int{1900, 2024} {
		at := time.Date(year, 3, 1, 0, 0, 0, 0, time.UTC)
		for typ, own := range map[iceberg.Type]int64{types.Timestamp: at.UnixMicro(), types.TimestampTz: at.UnixMicro(), types.TimestampNs: at.UnixNano()} {
			for _, bound := range []int64{at.UnixMilli(), at.UnixMicro(), at.UnixNano()} {
				lower, upper := lake.Bounds(boundedFile{bound: bound}, iceberg.NestedField{ID: 1, Type: typ})
				if trusted := lower != nil && upper != nil; trusted != (bound == own) {
					t.Errorf("the bound %d of a %s in %d: trusted is %t", bound, typ, year, trusted)
				}
			}
		}
	}
}
