package store_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/rung/rung/store"
	"github.com/rung/rung/store/storetest"
)

func TestBoltConforms(t *testing.T) {
	storetest.Conform(t, func(t *testing.T) func() (store.Store, error) {
		path := filepath.Join(t.TempDir(), "new", "rung.db")
		return func() (store.Store, error) { return store.Open(path) }
	})
}

func opened(t *testing.T) (*store.Bolt, string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rung.db")
	s, err := store.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s, path
}

// edited makes a store's file, and puts one value in it behind the store's back.
func edited(t *testing.T, bucket, key, value string) string {
	t.Helper()
	s, path := opened(t)
	s.Close()
	db, err := bbolt.Open(path, 0o600, nil)
	if err == nil {
		err = errors.Join(db.Update(func(tx *bbolt.Tx) error {
			return tx.Bucket([]byte(bucket)).Put([]byte(key), []byte(value))
		}), db.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func refused(t *testing.T, path, want string) {
	t.Helper()
	s, err := store.Open(path)
	if err == nil {
		defer s.Close()
		_, err = s.Load(t.Context())
	}
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want an error with the path and %q", err, want)
	}
}

func TestOnlyTheOwnerReadsTheFile(t *testing.T) {
	_, path := opened(t)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatal(info, err)
	}
}

func TestASecondServerIsTurnedAway(t *testing.T) {
	_, path := opened(t)
	refused(t, path, "another server")
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	path := edited(t, "meta", "format", strconv.Itoa(store.Format+1))
	before, _ := os.ReadFile(path)
	refused(t, path, "upgrade Rung")
	if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
		t.Error("the file changed")
	}
}

func TestOlderFormatsAreUpgraded(t *testing.T) {
	for format, buckets := range map[string]string{"1": "keys", "2": "keys used settings tombstones"} {
		path := filepath.Join(t.TempDir(), "rung.db")
		db, err := bbolt.Open(path, 0o600, nil)
		if err == nil {
			err = errors.Join(db.Update(func(tx *bbolt.Tx) (err error) {
				meta, _ := tx.CreateBucket([]byte("meta"))
				tenants, _ := tx.CreateBucket([]byte("tenants"))
				for name := range strings.FieldsSeq(buckets) {
					_, err = tx.CreateBucket([]byte(name))
				}
				return errors.Join(err, meta.Put([]byte("format"), []byte(format)), tenants.Put([]byte("a"), []byte(`{"name":"a"}`)))
			}), db.Close())
		}
		if err != nil {
			t.Fatal(err)
		}
		s, err := store.Open(path)
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		_, err = s.Commit(t.Context(), 0, store.Change{Put: store.Records{Secrets: []store.Secret{{Tenant: "a"}}}})
		if state, loadErr := s.Load(t.Context()); err != nil || loadErr != nil || len(state.Tenants) != 1 || state.Tenants[0].Name != "a" || len(state.Secrets) != 1 {
			t.Errorf("format %s gave %+v, %v, %v", format, state, err, loadErr)
		}
	}
}

func TestDamageIsReported(t *testing.T) {
	refused(t, edited(t, "keys", "key_1", "{"), `"key_1" of keys is damaged`)
	page := os.Getpagesize()
	for name, damage := range map[string]func([]byte) []byte{
		"not a store": func(b []byte) []byte { return bytes.Repeat([]byte("x"), len(b)) },
		"cut short":   func(b []byte) []byte { return b[:2*page] },
		"pages lost":  func(b []byte) []byte { clear(b[2*page:]); return b },
	} {
		t.Run(name, func(t *testing.T) {
			path := edited(t, "tenants", "a", "{}")
			data, err := os.ReadFile(path)
			if err = errors.Join(err, os.WriteFile(path, damage(data), 0o600)); err != nil {
				t.Fatal(err)
			}
			refused(t, path, "restore a backup")
		})
	}
}
