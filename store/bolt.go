package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// metaBucket holds formatKey. Its sequence is the revision.
	metaBucket    = "meta"
	formatKey     = "format"
	tenantsBucket = "tenants"
	keysBucket    = "keys"

	// lockPatience lets a server that is just exiting give the file up.
	lockPatience = time.Second

	damageCure = "restore a backup, or move it away to start with no tenants"
)

// Bolt is the embedded Store: one file, held by one process.
type Bolt struct{ db *bbolt.DB }

// Open opens the store in the file at path, creating it and its folder if need be.
func Open(path string) (_ *Bolt, err error) {
	defer reportDamage(path, &err, debug.SetPanicOnFault(true))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("make the store's folder: %w", err)
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockPatience})
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("another server is using %s; stop it, or give this one its own RUNG_DATA_DIR", path)
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("open the store: %w; run as its owner, or choose another RUNG_DATA_DIR", err)
	case err != nil:
		return nil, fmt.Errorf("open the store %s: %w; if it is damaged, %s", path, err, damageCure)
	}
	if err := db.Update(prepare); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store %s: %w", path, err), db.Close())
	}
	return &Bolt{db: db}, nil
}

// reportDamage turns the panic or memory fault with which bbolt meets a bad page into an error.
func reportDamage(path string, err *error, panicOnFault bool) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the store %s is damaged (%v); %s", path, cause, damageCure)
	}
}

// prepare lays out a new file, or checks the format of an old one.
func prepare(tx *bbolt.Tx) error {
	if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
		if found := string(meta.Get([]byte(formatKey))); found != strconv.Itoa(Format) {
			return fmt.Errorf("it has format %q, and this version of Rung reads only format %d; upgrade Rung, or choose another RUNG_DATA_DIR", found, Format)
		}
		return nil
	}
	for _, name := range []string{metaBucket, tenantsBucket, keysBucket} {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte(strconv.Itoa(Format)))
}

// Load implements Store.
func (b *Bolt) Load(ctx context.Context) (_ *State, err error) {
	defer reportDamage(b.db.Path(), &err, debug.SetPanicOnFault(true))
	var state State
	err = b.db.View(func(tx *bbolt.Tx) error {
		state.Revision = tx.Bucket([]byte(metaBucket)).Sequence()
		return errors.Join(ctx.Err(), readAll(tx, tenantsBucket, &state.Tenants), readAll(tx, keysBucket, &state.Keys))
	})
	if err != nil {
		return nil, fmt.Errorf("read the store %s: %w", b.db.Path(), err)
	}
	return &state, nil
}

// Commit implements Store.
func (b *Bolt) Commit(ctx context.Context, base uint64, change Change) error {
	return b.db.Update(func(tx *bbolt.Tx) error {
		meta, tenants, keys := tx.Bucket([]byte(metaBucket)), tx.Bucket([]byte(tenantsBucket)), tx.Bucket([]byte(keysBucket))
		if meta.Sequence() != base {
			return ErrConflict
		}
		errs := []error{ctx.Err(), meta.SetSequence(base + 1)}
		for _, name := range change.DeleteTenants {
			errs = append(errs, tenants.Delete([]byte(name)))
		}
		for _, id := range change.DeleteKeys {
			errs = append(errs, keys.Delete([]byte(id)))
		}
		for _, tenant := range change.PutTenants {
			errs = append(errs, put(tenants, tenant.Name, tenant))
		}
		for _, key := range change.PutKeys {
			key.Key.Key = ""
			errs = append(errs, put(keys, key.ID, key))
		}
		return errors.Join(errs...)
	})
}

// Close implements Store.
func (b *Bolt) Close() error { return b.db.Close() }

func put(bucket *bbolt.Bucket, name string, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return bucket.Put([]byte(name), data)
}

func readAll[T any](tx *bbolt.Tx, bucket string, into *[]T) error {
	return tx.Bucket([]byte(bucket)).ForEach(func(name, data []byte) error {
		var record T
		if err := json.Unmarshal(data, &record); err != nil {
			return fmt.Errorf("the record %q of %s is damaged: %w", name, bucket, err)
		}
		*into = append(*into, record)
		return nil
	})
}
