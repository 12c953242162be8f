package store

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	metaBucket = "meta"
	formatKey  = "format"
	// usedBucket holds each key's last use, in Unix seconds. Each kind of record has a bucket too.
	usedBucket = "used"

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
		switch found := string(meta.Get([]byte(formatKey))); found {
		case strconv.Itoa(Format):
			return nil
		case "1", "2": // They lack only buckets.
		default:
			return fmt.Errorf("it has format %q, and this version of Rung reads only up to format %d; upgrade Rung, or choose another RUNG_DATA_DIR", found, Format)
		}
	}
	for _, name := range append([]string{metaBucket, usedBucket}, kinds...) {
		if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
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
		errs := []error{ctx.Err()}
		for _, kind := range kinds {
			errs = append(errs, tx.Bucket([]byte(kind)).ForEach(func(name, data []byte) error { return state.Add(kind, string(name), data) }))
		}
		return errors.Join(errs...)
	})
	if err != nil {
		return nil, fmt.Errorf("read the store %s: %w", b.db.Path(), err)
	}
	return &state, nil
}

// Commit implements Store.
func (b *Bolt) Commit(ctx context.Context, base uint64, change Change) (uint64, error) {
	edits, err := change.Edits()
	if err != nil {
		return 0, err
	}
	return base + 1, b.db.Update(func(tx *bbolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		if meta.Sequence() != base {
			return ErrConflict
		}
		errs := []error{ctx.Err(), meta.SetSequence(base + 1)}
		for _, edit := range edits {
			if bucket := tx.Bucket([]byte(edit.Kind)); edit.Data == nil {
				errs = append(errs, bucket.Delete([]byte(edit.Name)))
			} else {
				errs = append(errs, bucket.Put([]byte(edit.Name), edit.Data))
			}
		}
		for _, id := range change.DeleteKeys {
			errs = append(errs, tx.Bucket([]byte(usedBucket)).Delete([]byte(id)))
		}
		return errors.Join(errs...)
	})
}

// Touch implements Store.
func (b *Bolt) Touch(ctx context.Context, used map[string]time.Time) error {
	return b.db.Update(func(tx *bbolt.Tx) error {
		errs := []error{ctx.Err()}
		for id, at := range used {
			if at.Unix() > usedAt(tx, id) && tx.Bucket([]byte(kindKeys)).Get([]byte(id)) != nil {
				errs = append(errs, tx.Bucket([]byte(usedBucket)).Put([]byte(id), strconv.AppendInt(nil, at.Unix(), 10)))
			}
		}
		return errors.Join(errs...)
	})
}

// LastUse implements Store.
func (b *Bolt) LastUse(ctx context.Context, ids []string) (map[string]time.Time, error) {
	used := map[string]time.Time{}
	return used, b.db.View(func(tx *bbolt.Tx) error {
		for _, id := range ids {
			if at := usedAt(tx, id); at != 0 {
				used[id] = time.Unix(at, 0).UTC()
			}
		}
		return ctx.Err()
	})
}

// usedAt is zero for a key that was never used.
func usedAt(tx *bbolt.Tx, id string) int64 {
	at, _ := strconv.ParseInt(string(tx.Bucket([]byte(usedBucket)).Get([]byte(id))), 10, 64)
	return at
}

// CopyTo writes the file as it is at one moment, while it stays in use.
func (b *Bolt) CopyTo(w io.Writer) error {
	return b.db.View(func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(w)
		return err
	})
}

// Close implements Store.
func (b *Bolt) Close() error { return b.db.Close() }
