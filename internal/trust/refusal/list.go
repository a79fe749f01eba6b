package refusal

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/support/panics"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

const (
	// parallelism bounds the requests in flight.
	parallelism = 16
	// mostNamed bounds the unreadable records that one page names. A lost key makes all of them so.
	mostNamed = 20
)

// Query selects records. The zero value selects all.
type Query struct {
	// Filter's person is the actor, an author, or one who rejected the change or was awaited.
	ledger.Filter
	// Before is a record's id, and keeps only older ones.
	Before string
	// Limit is the most records to return; 0 means all.
	Limit int
	// Effort, unless it is 0, is about the most files to read before giving up on a full page.
	Effort int
}

// Page is some records, newest first.
type Page struct {
	Records []Record `json:"refused"`
	// Next is the Before of the next page. It is set if more records match, or if the search StoppedEarly.
	Next         string `json:"next_before,omitempty"`
	StoppedEarly bool   `json:"stopped_early,omitempty"`
	// Unreadable names the files from the same time that can't be read, whatever the
	// filter. MoreUnreadable counts those past the first twenty.
	Unreadable     []Unreadable `json:"unreadable,omitempty"`
	MoreUnreadable int          `json:"more_unreadable,omitempty"`
}

// Unreadable is a file of the state that is damaged, foreign, or of a later version.
type Unreadable struct {
	Key     string `json:"key"`
	Problem string `json:"problem"`
	// Newer reports a later version.
	Newer bool `json:"newer,omitempty"`
}

// List returns the records that a query selects, each checked against the gate's key.
func (b *Book) List(ctx context.Context, q Query) (*Page, error) {
	if q.Before != "" && !IsID(q.Before) {
		return nil, fmt.Errorf("%q is not the id of a refused publish", q.Before)
	}
	page := &Page{Records: []Record{}}
	// full is the page as it was when it reached the limit. What lies between that and the next match is the next page's.
	var full *Page
	read, last := 0, ""
	for file, err := range b.files(ctx, q) {
		if err != nil {
			return nil, fmt.Errorf("read the refused publishes: %w", err)
		}
		if q.Effort > 0 && read >= q.Effort && IsID(idOf(last)) && keyOf(idOf(last)) == last {
			page.Next, page.StoppedEarly = idOf(last), true
			break
		}
		read, last = read+1, file.key
		switch {
		case errors.Is(file.fault, store.ErrNotFound): // It was deleted since it was listed.
		case file.fault != nil:
			page.report(file.key, file.fault)
		case !q.Keeps(file.record.summary()):
		case full != nil:
			full.Next = full.Records[q.Limit-1].ID
			return full, nil
		default:
			page.Records = append(page.Records, *file.record)
			if len(page.Records) == q.Limit {
				full = new(*page)
			}
		}
	}
	return page, nil
}

func (rec *Record) summary() ledger.Summary {
	people := slices.Concat([]string{rec.Actor}, rec.Authors, rec.RejectedBy)
	for _, awaited := range rec.Awaited {
		people = append(people, awaited.People...)
	}
	return ledger.Summary{Time: rec.Time, Branch: rec.Branch, Tables: rec.Tables, People: people}
}

func (p *Page) report(key string, fault error) {
	if len(p.Unreadable) == mostNamed {
		p.MoreUnreadable++
		return
	}
	p.Unreadable = append(p.Unreadable, Unreadable{Key: key, Problem: fault.Error(), Newer: errors.Is(fault, signing.ErrNewerFormat)})
}

// Sound returns the hashes of all files that hold a sound record, for a hand-over of the gate's key to carry.
func (b *Book) Sound(ctx context.Context) (hashes []string, _ error) {
	for file, err := range b.files(ctx, Query{}) {
		// A record that is left out is disowned for good, so an outage must not pass for damage.
		if errors.Is(file.fault, errNotFetched) && !errors.Is(file.fault, store.ErrNotFound) {
			err = fmt.Errorf("%s: %w", file.key, file.fault)
		}
		if err != nil {
			return nil, fmt.Errorf("read the refused publishes: %w", err)
		}
		if file.fault == nil {
			hashes = append(hashes, file.hash)
		}
	}
	return hashes, nil
}

// file has a record, or else the fault that hides it.
type file struct {
	key, hash string
	record    *Record
	fault     error
}

// files reads what lies within a query's time, newest first.
func (b *Book) files(ctx context.Context, q Query) iter.Seq2[file, error] {
	return func(yield func(file, error) bool) {
		var gate *ledger.Keys
		for keys, err := range b.keys(ctx, q.span()) {
			if err == nil && gate == nil {
				gate, err = b.ledger.Keys(ctx)
			}
			var files []file
			if err == nil {
				files, err = b.readAll(ctx, keys, gate)
			}
			if err != nil {
				yield(file{}, err)
				return
			}
			for _, f := range files {
				if !yield(f, nil) {
					return
				}
			}
		}
	}
}

func (b *Book) readAll(ctx context.Context, keys []string, gate *ledger.Keys) ([]file, error) {
	files := make([]file, len(keys))
	return files, panics.Each(len(keys), parallelism, func(i int) error {
		files[i] = b.read(ctx, keys[i], gate)
		return ctx.Err()
	})
}

// span is a range of keys. It includes from and not to, and an empty end is open.
type span struct{ from, to string }

func (q Query) span() (s span) {
	if !q.Since.IsZero() {
		s.from = firstKeyAt(q.Since)
	}
	if !q.Until.IsZero() {
		s.to = firstKeyAt(q.Until)
	}
	if q.Before != "" && (s.to == "" || keyOf(q.Before) < s.to) {
		s.to = keyOf(q.Before)
	}
	return s
}

// firstKeyAt sorts before the keys of a moment, and after those of earlier ones.
func firstKeyAt(t time.Time) string {
	t = t.UTC().Add(time.Microsecond - 1) // Ids count in microseconds, and Format rounds down.
	// A year of five digits would sort among the early ones.
	if last := time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC); t.After(last) {
		t = last
	}
	stamp := t.Format(idLayout)
	return dayOf(stamp) + stamp
}

func (s span) holds(key string) bool { return key >= s.from && (s.to == "" || key < s.to) }

// keys yields the keys of a span in batches, newest first. It lists one day, and then
// ever more at once: a busy day fills a page, and a quiet year shouldn't take a round trip a day.
func (b *Book) keys(ctx context.Context, s span) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		days, err := b.store.Folders(ctx, folder)
		days = slices.DeleteFunc(days, func(day string) bool { return !s.holds(day) && !strings.HasPrefix(s.from, day) })
		for width := 1; err == nil && len(days) > 0; width = min(2*width, parallelism) {
			newest := days[max(len(days)-width, 0):]
			days = days[:len(days)-len(newest)]
			listed := make([][]string, len(newest))
			err = panics.Each(len(newest), parallelism, func(i int) (err error) {
				listed[i], err = b.store.List(ctx, newest[i])
				return err
			})
			if err != nil {
				break
			}
			keys := slices.DeleteFunc(slices.Concat(listed...), func(key string) bool { return !s.holds(key) })
			slices.Reverse(keys)
			for batch := range slices.Chunk(keys, parallelism) {
				if !yield(batch, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(nil, err)
		}
	}
}
