package store

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// tempPrefix marks files that are still being written, or that a crash left.
const tempPrefix = ".tmp-"

// folder is a Store on a file system. gocloud's own checks and then renames,
// which lets two processes both create one key.
type folder string

func (f folder) path(ctx context.Context, key string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return filepath.Join(string(f), filepath.FromSlash(key)), checkKey(key)
}

func (f folder) Get(ctx context.Context, key string) ([]byte, error) {
	name, err := f.path(ctx, key)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cmp.Or(brokenLink(name), fmt.Errorf("%s: %w", name, ErrNotFound))
	}
	return data, err
}

// brokenLink fails if a path is missing because a link on the way leads nowhere,
// as to a volume that isn't mounted. That must not read as an empty state.
func brokenLink(name string) error {
	for ; name != filepath.Dir(name); name = filepath.Dir(name) {
		target, err := os.Readlink(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if _, missing := os.Stat(name); err == nil && missing != nil {
			return fmt.Errorf("%s is a link to %s, which is missing: restore that, or remove the link", name, target)
		}
		break
	}
	return nil
}

func (f folder) Put(ctx context.Context, key string, data []byte) error {
	return f.write(ctx, key, data, os.Rename)
}

func (f folder) Create(ctx context.Context, key string, data []byte) error {
	return f.write(ctx, key, data, link)
}

// CreateSecret is Store.Create for a file that only its owner may read.
func CreateSecret(name string, data []byte) error { return writeFile(name, data, 0o600, link) }

// link, unlike a rename, fails if the name is taken.
func link(temp, name string) error {
	err := os.Link(temp, name)
	if errors.Is(err, fs.ErrExist) {
		return ErrExists
	}
	return err
}

func (f folder) write(ctx context.Context, key string, data []byte, place func(temp, name string) error) error {
	name, err := f.path(ctx, key)
	if err != nil {
		return err
	}
	err = writeFile(name, data, 0o666, place)
	if errors.Is(err, fs.ErrNotExist) { // RemoveLeftovers can't tell a live writer's file from a dead one's.
		err = writeFile(name, data, 0o666, place)
	}
	return err
}

// RemoveLeftovers deletes, in some folders of a state, the files of writes that a kill cut short. A bucket has none.
func RemoveLeftovers(location string, folders ...string) (err error) {
	dir, local := Folder(location)
	if !local {
		return nil
	}
	for _, folder := range folders {
		err = errors.Join(err, fs.WalkDir(os.DirFS(dir), path.Clean(folder), func(key string, entry fs.DirEntry, err error) error {
			if err == nil && strings.HasPrefix(entry.Name(), tempPrefix) {
				err = os.Remove(filepath.Join(dir, key))
			}
			if errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		}))
	}
	return err
}

func writeFile(name string, data []byte, mode fs.FileMode, place func(temp, name string) error) (err error) {
	dir := filepath.Dir(name)
	temp := filepath.Join(dir, tempPrefix+rand.Text())
	defer func() { _ = os.Remove(temp) }()
	if err = os.MkdirAll(dir, 0o777); err == nil {
		err = writeSynced(temp, data, mode)
	}
	if err == nil {
		err = place(temp, name)
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", name, cmp.Or(brokenLink(dir), err))
	}
	// Some file systems can't sync a folder, and the object is in place by now.
	if d, err := os.Open(dir); err == nil {
		_ = d.Sync()
		_ = d.Close()
	}
	return nil
}

func writeSynced(name string, data []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}

func (f folder) List(ctx context.Context, prefix string) ([]string, error) {
	if err := checkKey(prefix + "x"); err != nil {
		return nil, err
	}
	var keys []string
	root := path.Dir(prefix + "x")
	err := fs.WalkDir(os.DirFS(string(f)), root, func(key string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return brokenLink(filepath.Join(string(f), key))
		case err != nil:
			return fmt.Errorf("list %s: %w", f, err)
		case key == root && !entry.IsDir():
			return fmt.Errorf("list %s: it is a file, where a folder should be", filepath.Join(string(f), key))
		case entry.IsDir(), hidden(key), !strings.HasPrefix(key, prefix):
		case entry.Type() == fs.ModeSymlink:
			keys = append(keys, key)
			return brokenLink(filepath.Join(string(f), key))
		default:
			keys = append(keys, key)
		}
		return ctx.Err()
	})
	slices.Sort(keys)
	return keys, err
}

func (f folder) Folders(ctx context.Context, parent string) ([]string, error) {
	name, err := f.path(ctx, strings.TrimSuffix(parent, "/"))
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, brokenLink(name)
	}
	var folders []string
	for _, entry := range entries {
		if (entry.IsDir() || entry.Type() == fs.ModeSymlink) && !hidden(entry.Name()) {
			folders = append(folders, parent+entry.Name()+"/")
		}
	}
	slices.Sort(folders)
	return folders, err
}

func (f folder) Delete(ctx context.Context, key string) error {
	name, err := f.path(ctx, key)
	if err != nil {
		return err
	}
	if err := os.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (folder) Close() error { return nil }
