package store_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	_ "gocloud.dev/blob/memblob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/wapgate/wapgate/internal/storage/store"
	"github.com/wapgate/wapgate/internal/test/testenv"
)

func open(t *testing.T, location string) store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), location)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func openS3(t *testing.T, server testenv.S3Server, bucket string) store.Store {
	t.Helper()
	for name, value := range server.Environment() {
		t.Setenv(name, value)
	}
	return open(t, "s3://"+bucket+"/state?use_path_style=true&endpoint="+server.Endpoint)
}

func TestEveryStoreKeepsTheContract(t *testing.T) {
	t.Run("folder", func(t *testing.T) { contract(t, open(t, t.TempDir())) })
	t.Run("file URL", func(t *testing.T) { contract(t, open(t, "file://"+t.TempDir())) })
	t.Run("memory", func(t *testing.T) { contract(t, open(t, "mem://")) })
	t.Run("bucket", func(t *testing.T) { contract(t, open(t, "mem://bucket/some/prefix")) })
}

func TestSlowS3KeepsTheContract(t *testing.T) {
	testenv.Slow(t)
	server := testenv.S3(t)
	contract(t, openS3(t, server, server.Bucket))
}

func contract(t *testing.T, s store.Store) {
	ctx := t.Context()
	if _, err := s.Get(ctx, "a/1"); !errors.Is(err, store.ErrNotFound) {
		t.Fatalf("Get of an absent key: %v", err)
	}
	if err := errors.Join(s.Create(ctx, "a/1", []byte("first")), s.Put(ctx, "a/b/2", []byte("old")),
		s.Put(ctx, "a/b/2", []byte("new")), s.Put(ctx, "ab", nil), s.Delete(ctx, "never")); err != nil {
		t.Fatal(err)
	}
	if err := s.Create(ctx, "a/1", []byte("second")); !errors.Is(err, store.ErrExists) {
		t.Errorf("Create of a taken key: %v", err)
	}
	for key, want := range map[string]string{"a/1": "first", "a/b/2": "new"} {
		if got, err := s.Get(ctx, key); err != nil || string(got) != want {
			t.Errorf("Get(%s) = %q, %v; want %q", key, got, err, want)
		}
	}
	if err := s.Delete(ctx, "a/1"); err != nil {
		t.Fatal(err)
	}
	for prefix, want := range map[string][]string{"a": {"a/b/2", "ab"}, "a/": {"a/b/2"}, "z/": nil} {
		if got, err := s.List(ctx, prefix); err != nil || !slices.Equal(got, want) {
			t.Errorf("List(%q) = %v, %v; want %v", prefix, got, err, want)
		}
	}
	if err := errors.Join(s.Put(ctx, "a/file", nil), s.Put(ctx, "a/c/d/3", nil)); err != nil {
		t.Fatal(err)
	}
	for folder, want := range map[string][]string{"a/": {"a/b/", "a/c/"}, "a/b/": nil, "z/": nil} {
		if got, err := s.Folders(ctx, folder); err != nil || !slices.Equal(got, want) {
			t.Errorf("Folders(%q) = %v, %v; want %v", folder, got, err, want)
		}
	}
	for _, key := range []string{"../out", "/root", "a//b", "", "a/.tmp-1"} {
		if err := s.Put(ctx, key, nil); err == nil {
			t.Errorf("Put took the key %q", key)
		}
	}

	results := make([]error, 16)
	var group sync.WaitGroup
	for i := range results {
		group.Go(func() { results[i] = s.Create(ctx, "race", fmt.Append(nil, i)) })
	}
	group.Wait()
	winner, _ := s.Get(ctx, "race")
	for i, err := range results {
		if won := string(winner) == fmt.Sprint(i); won && err != nil || !won && !errors.Is(err, store.ErrExists) {
			t.Errorf("writer %d got %v, and the object is %s's", i, err, winner)
		}
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	s := open(t, dir)
	_, getErr := s.Get(t.Context(), "ledger/checkpoint")
	keys, listErr := s.List(t.Context(), "leases/")
	if !errors.Is(getErr, store.ErrNotFound) || listErr != nil || keys != nil {
		t.Errorf("got %v; %v, %v", getErr, keys, listErr)
	}
	if _, err := os.Stat(dir); !os.IsNotExist(err) {
		t.Errorf("the folder was made: %v", err)
	}
}

func TestOneOfManyProcessesCreatesEachKey(t *testing.T) {
	const keys = 40
	if dir := os.Getenv("STORE_TEST_DIR"); dir != "" {
		s := open(t, dir)
		for i := range keys {
			if err := s.Create(t.Context(), fmt.Sprint("k/", i), nil); err == nil {
				fmt.Println("won")
			} else if !errors.Is(err, store.ErrExists) {
				t.Fatal(err)
			}
		}
		return
	}
	dir, outputs := t.TempDir(), make([]string, 6)
	var group sync.WaitGroup
	for i := range outputs {
		group.Go(func() {
			child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
			child.Env = append(os.Environ(), "STORE_TEST_DIR="+dir)
			out, err := child.CombinedOutput()
			if outputs[i] = string(out); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	group.Wait()
	if won := strings.Count(strings.Join(outputs, ""), "won\n"); won != keys {
		t.Errorf("%d creations succeeded for %d keys", won, keys)
	}
}

func fakeS3(t *testing.T, handler http.HandlerFunc) store.Store {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return openS3(t, testenv.S3Server{Endpoint: server.URL, Region: "us-east-1", AccessKey: "test", SecretKey: "test"}, "bucket")
}

func TestAServerThatIgnoresConditionalWritesIsRefused(t *testing.T) {
	s := fakeS3(t, func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
	if err := s.Create(t.Context(), "a", nil); err == nil || !strings.Contains(err.Error(), "ignores conditional writes") {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownSchemeIsRefusedWithoutItsSecrets(t *testing.T) {
	_, err := store.Open(t.Context(), "ftp://bucket/state?token=hush")
	if err == nil || !strings.Contains(err.Error(), "s3://") || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v", err)
	}
}
