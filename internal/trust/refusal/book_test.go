package refusal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	_ "gocloud.dev/blob/memblob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/signingtest"
	"github.com/wapgate/wapgate/internal/test/testenv"
	"github.com/wapgate/wapgate/internal/trust/ledger"
	"github.com/wapgate/wapgate/signing"
)

type fixedKey struct{ signer *signing.Signer }

func newKey(t testing.TB) fixedKey {
	signer, err := signingtest.NewSigner()
	testenv.Check(t, err)
	return fixedKey{signer}
}

func (k fixedKey) Signer(context.Context) (*signing.Signer, error) { return k.signer, nil }

// book has a ledger of its own, whose reads are not the book's.
func (k fixedKey) book(state store.Store) *Book {
	empty, _ := store.Open(context.Background(), "mem://") // Memory always opens.
	return NewBook(state, k, ledger.New(empty, func() (*signing.Verifier, error) { return k.signer.Public(), nil }))
}

// counted counts the keys that a store lists and fetches.
type counted struct {
	store.Store
	listed, fetched atomic.Int64
}

func (c *counted) Get(ctx context.Context, key string) ([]byte, error) {
	c.fetched.Add(1)
	return c.Store.Get(ctx, key)
}

func (c *counted) List(ctx context.Context, prefix string) ([]string, error) {
	keys, err := c.Store.List(ctx, prefix)
	c.listed.Add(int64(len(keys)))
	return keys, err
}

var newYear = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// filled returns a book in which the branches 0, 1, 2 and so on were refused at even steps. etl asked for every third.
func filled(t testing.TB, location string, n int, step time.Duration) (*Book, *counted) {
	opened, err := store.Open(t.Context(), location)
	testenv.Check(t, err)
	state := &counted{Store: opened}
	b := newKey(t).book(state)
	for i := range n {
		rec := Record{Time: newYear.Add(time.Duration(i) * step), Door: DoorPublish, Branch: fmt.Sprint(i), Cause: Blocked}
		if i%3 == 0 {
			rec.Actor = "etl"
		}
		testenv.Check(t, b.Add(t.Context(), rec))
	}
	return b, state
}

func list(t testing.TB, b *Book, q Query) (page *Page, branches string) {
	t.Helper()
	page, err := b.List(t.Context(), q)
	testenv.Check(t, err)
	var names []string
	for _, rec := range page.Records {
		names = append(names, rec.Branch)
	}
	return page, strings.Join(names, " ")
}

func TestPagesAndTimesCutAcrossDays(t *testing.T) {
	checkPages(t, t.TempDir(), "mem://")
}

func TestSlowPagesAndTimesOnS3(t *testing.T) {
	testenv.Slow(t)
	server := testenv.S3(t)
	for name, value := range server.Environment() {
		t.Setenv(name, value)
	}
	checkPages(t, "s3://"+server.Bucket+"/state?use_path_style=true&endpoint="+server.Endpoint)
}

func checkPages(t *testing.T, locations ...string) {
	for _, location := range locations {
		b, _ := filled(t, location, 13, 8*time.Hour)
		for want, q := range map[string]Query{
			"12 11 10 9 8|7 6 5 4 3|2 1 0": {Limit: 5},
			"12 9|6 3|0":                   {Limit: 2, Filter: ledger.Filter{Person: "ETL"}},
			"12 9|6|3|0":                   {Effort: 4, Filter: ledger.Filter{Person: "etl"}},
			"7 6|5 4":                      {Limit: 2, Filter: ledger.Filter{Since: newYear.Add(32 * time.Hour), Until: newYear.Add(64 * time.Hour)}},
			"1 0":                          {Filter: ledger.Filter{Until: newYear.Add(8*time.Hour + time.Nanosecond)}},
			"12":                           {Filter: ledger.Filter{Since: newYear.AddDate(0, 0, 4), Until: newYear.AddDate(8000, 0, 0)}},
			"":                             {Filter: ledger.Filter{Branch: "none"}},
		} {
			var pages []string
			for more := true; more; more = q.Before != "" {
				page, branches := list(t, b, q)
				pages, q.Before = append(pages, branches), page.Next
			}
			if got := strings.Join(pages, "|"); got != want {
				t.Errorf("%s: got %q, want %q", location, got, want)
			}
		}
	}
}

func TestTheFirstPageReadsOnlyItsOwnDays(t *testing.T) {
	b, state := filled(t, "mem://", 600, time.Hour)
	list(t, b, Query{Limit: 10})
	if listed, fetched := state.listed.Load(), state.fetched.Load(); listed != 24 || fetched != 16 {
		t.Errorf("%d keys were listed and %d fetched, want one day and one batch", listed, fetched)
	}
}

func TestPollsOfTheHookLeaveOneRecordADayForEachAnswer(t *testing.T) {
	b, _ := filled(t, "mem://", 0, 0)
	poll := func(minute int, cause Cause) {
		// Main moves between the polls.
		rec := Record{Time: newYear.Add(time.Duration(minute) * time.Minute), Door: DoorHook, Branch: string(cause), Cause: cause, Digest: fmt.Sprint(minute)}
		if err := b.Add(t.Context(), rec); err != nil {
			t.Error(err)
		}
	}
	var polls sync.WaitGroup
	for minute := range 20 {
		polls.Go(func() { poll(minute, NeedsApproval) })
	}
	polls.Wait()
	for minute := 20; minute < 1500; minute += 10 {
		poll(minute, Rejected)
	}
	if _, got := list(t, b, Query{}); got != "rejected rejected needs_approval" {
		t.Errorf("got %q", got)
	}
}

func TestWhatCannotBeTrustedIsNamedAndHidesNothing(t *testing.T) {
	b, state := filled(t, t.TempDir(), 7, time.Hour)
	ctx := t.Context()
	keys, err := state.List(ctx, folder)
	testenv.Check(t, err)
	edit := func(key, to, old, text string) {
		data, err := state.Get(ctx, key)
		testenv.Check(t, errors.Join(err, state.Put(ctx, to, bytes.Replace(data, []byte(old), []byte(text), 1))))
	}
	edit(keys[1], keys[1], `"blocked"`, `"failed"`)
	edit(keys[2], keys[2], `{"version":1`, `{"version":2,"signature":{}`)
	edit(keys[3], keys[3], `}`, ``)
	edit(keys[0], keys[4], ``, ``)
	stranger := newKey(t).book(state)
	testenv.Check(t, stranger.Add(ctx, Record{Time: newYear.Add(time.Minute), Branch: "planted"}))

	page, branches := list(t, b, Query{})
	var problems []string
	for _, u := range page.Unreadable {
		problems = append(problems, u.Problem)
	}
	const foreign = "it was altered, or the gate's key did not sign it"
	want := []string{"it was stored under another name", "it is damaged", "it has version 2, written by a newer wapgate: upgrade to read it", foreign, foreign}
	if branches != "6 5 0" || !slices.Equal(problems, want) || !page.Unreadable[2].Newer || page.Unreadable[2].Key != keys[2] {
		t.Errorf("got %q, and %+v", branches, page.Unreadable)
	}
	first, _ := list(t, b, Query{Limit: 2})
	second, _ := list(t, b, Query{Limit: 2, Before: first.Next})
	if len(first.Unreadable) != 0 || len(second.Unreadable) != 5 {
		t.Errorf("each is to be named on one page: got %v, then %v", first.Unreadable, second.Unreadable)
	}
}

func TestALostKeyNamesTwentyRecordsAndCountsTheRest(t *testing.T) {
	_, state := filled(t, "mem://", 30, time.Hour)
	page, branches := list(t, newKey(t).book(state), Query{Limit: 5})
	if branches != "" || len(page.Unreadable) != 20 || page.MoreUnreadable != 10 {
		t.Errorf("got %+v", page)
	}
}

func BenchmarkFirstPage(b *testing.B) {
	for name, size := range map[string]struct {
		records int
		step    time.Duration
	}{"100": {100, time.Hour}, "10000 in a year": {10_000, 52 * time.Minute}, "10000 in a day": {10_000, time.Second}} {
		b.Run(name, func(b *testing.B) {
			book, _ := filled(b, b.TempDir(), size.records, size.step)
			b.ReportAllocs()
			for b.Loop() {
				list(b, book, Query{Limit: 50})
			}
		})
	}
}
