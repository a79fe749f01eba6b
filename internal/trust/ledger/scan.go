package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/wapgate/wapgate/internal/support/panics"
)

const (
	// Requests overlap, since an object store is slow to answer each.
	parallelReads = 16
	batchSize     = 64
	// volumesAtOnce are read together, once a search has gone past its first.
	volumesAtOnce = 8
	// volumeEffort is what reading a volume counts for, in blocks.
	volumeEffort = 8
	// nearLink is the longest link for which the blocks in between are read too, all at once, rather than link by link.
	nearLink = 4
)

// query says which blocks a scan is after.
type query struct {
	// keeps is nil if it is after them all.
	keeps func(Summary) bool
	// If there are tables or kpis, every block that it keeps names one of them. So the scan may follow their links.
	tables, kpis []string
}

// previous returns the newest block before b that the query could keep.
func (q query) previous(b *Block) (number int64) {
	if len(q.tables)+len(q.kpis) == 0 {
		return b.Number - 1
	}
	for _, name := range q.tables {
		number = max(number, b.Earlier.Tables[name])
	}
	for _, name := range q.kpis {
		number = max(number, b.Earlier.KPIs[name])
	}
	return number
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(name string) bool { return slices.Contains(b, name) })
}

// scan goes through the ledger from newer blocks to older. It passes over a block only
// on the word of the index or of a link. It doesn't take times to be in order:
// clocks differ, and a publish that is sealed late keeps the time at which it began.
type scan struct {
	*Ledger
	query
	size int64
	// at is the newest block not yet dealt with, and oldest the last one that will be.
	at, oldest int64
	// effort bounds spent, the work that found nothing, unless it is 0.
	effort, spent int
	// loaded holds the volumes that were read last, by their first blocks.
	loaded map[int64]*volume
}

func (s *scan) done() bool      { return s.at < s.oldest }
func (s *scan) exhausted() bool { return s.effort > 0 && s.spent >= s.effort }

// take returns the next blocks that the query keeps: at most limit, unless that is 0.
func (s *scan) take(ctx context.Context, limit int) ([]*Block, error) {
	var found []*Block
	full := func() bool { return limit > 0 && len(found) == limit }
	guesses := parallelReads
	for !s.done() && !s.exhausted() && !full() {
		wanted := batchSize
		if limit > 0 {
			wanted = min(wanted, limit-len(found))
		}
		numbers, rest := s.candidates(ctx, wanted, guesses)
		for _, r := range s.readAll(ctx, numbers) {
			if r.err != nil {
				return nil, r.err
			}
			block := &r.entry.block
			if s.keeps == nil || s.keeps(block.summary()) {
				found = append(found, block)
			} else {
				s.spent++
			}
			s.at, guesses = s.previous(block), parallelReads
			if block.Number-s.at > nearLink {
				guesses = 1
			}
			if full() {
				rest = s.at
				break
			}
		}
		s.at = min(s.at, rest)
	}
	// Passing over what the index rules out spares the reader an empty last page.
	if numbers, rest := s.candidates(ctx, 1, 1); len(numbers) > 0 {
		s.at = numbers[0]
	} else {
		s.at = rest
	}
	return found, ctx.Err()
}

// candidates returns the next blocks to read, and where to go on after them. It stops at
// so many that are known to be wanted, or so many guesses, of which nothing is known.
func (s *scan) candidates(ctx context.Context, wanted, guesses int) (numbers []int64, rest int64) {
	for rest = s.at; rest >= s.oldest && wanted > 0 && guesses > 0 && !s.exhausted(); rest-- {
		if s.keeps == nil {
			numbers, wanted = append(numbers, rest), wanted-1
		} else if summary, known := s.summary(ctx, rest); !known {
			numbers, guesses = append(numbers, rest), guesses-1
		} else if s.keeps(summary) {
			numbers, wanted = append(numbers, rest), wanted-1
		}
	}
	return numbers, rest
}

// summary returns what is known of a block without reading it.
func (s *scan) summary(ctx context.Context, number int64) (Summary, bool) {
	v := s.loaded[volumeOf(number)]
	if v != nil && number <= v.last() {
		return v.summary(number)
	}
	if e, ok := s.recent.Peek(number); ok && s.current(e.since) {
		return e.block.summary(), true
	}
	if v == nil {
		s.load(ctx, volumeOf(number))
	}
	return s.loaded[volumeOf(number)].summary(number)
}

// load reads a volume and, unless it is the scan's first, those before it.
func (s *scan) load(ctx context.Context, first int64) {
	volumes := []*volume{{First: first}}
	for next := first - volumeSize; s.loaded != nil && next >= volumeOf(s.oldest) && len(volumes) < volumesAtOnce; next -= volumeSize {
		volumes = append(volumes, &volume{First: next})
	}
	_ = panics.Each(len(volumes), volumesAtOnce, func(i int) error { // A volume that fails stays empty.
		volumes[i] = s.volume(ctx, volumes[i].First, s.size)
		return nil
	})
	s.loaded = map[int64]*volume{}
	for _, v := range volumes {
		s.loaded[v.First] = v
		s.spent += volumeEffort
	}
}

// readAll reads blocks that are known to have been sealed. Each reading keeps its own error.
func (l *Ledger) readAll(ctx context.Context, numbers []int64) []reading {
	readings := make([]reading, len(numbers))
	_ = panics.Each(len(numbers), parallelReads, func(i int) error {
		r := &readings[i]
		r.entry, r.err = panics.Read(fmt.Sprint("block ", numbers[i]), func() (*entry, error) { return l.require(ctx, numbers[i]) })
		return nil
	})
	return readings
}
