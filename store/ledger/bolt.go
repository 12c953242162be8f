package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

var (
	metaBucket, formatField = []byte("meta"), []byte("format")
	// accountsBucket holds each account's counters, and sentBucket each holder's last seq of usage.
	accountsBucket, usageBucket, sentBucket = []byte("accounts"), []byte("usage"), []byte("sent")
)

// Bolt is the embedded Ledger: one file, held by one process. Slices live in
// memory, and what they leave taken is written along with usage.
type Bolt struct {
	book
	path string
	db   *bbolt.DB
}

// OpenBolt opens the ledger in the file at path, creating it and its folder if need be.
func OpenBolt(path string) (*Bolt, error) {
	b := &Bolt{path: path, book: book{
		accounts: map[string]counters{}, changed: map[string]bool{},
		holders: map[string]time.Time{}, watchers: map[*func(holder, account, counter string)]bool{},
	}}
	err := b.guard(func() (err error) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		b.db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType})
		if err != nil {
			return err
		}
		return b.db.Update(b.load)
	})
	switch {
	case err == nil:
		return b, nil
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("another server is using %s; stop it, or give this one its own RUNG_DATA_DIR", path)
	case b.db != nil:
		err = errors.Join(err, b.db.Close())
	}
	return nil, fmt.Errorf("%w; to start with no usage or audit records, move the file away", err)
}

// guard names the file in an error, and makes one of the panic with which bbolt meets a bad page.
func (b *Bolt) guard(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged (%v)", cause)
		}
		if err != nil {
			err = fmt.Errorf("the ledger %s: %w", b.path, err)
		}
	}()
	return work()
}

func (b *Bolt) view(ctx context.Context, read func(*bbolt.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return b.guard(func() error { return b.db.View(read) })
}

func (b *Bolt) update(ctx context.Context, write func(*bbolt.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return b.guard(func() error { return b.db.Update(write) })
}

// load lays out a new file, or reads an old one. Its holders are all dead, as they held the file.
func (b *Bolt) load(tx *bbolt.Tx) error {
	want := strconv.Itoa(Format)
	if meta := tx.Bucket(metaBucket); meta != nil && string(meta.Get(formatField)) != want {
		return formatError(string(meta.Get(formatField)))
	}
	for _, name := range [][]byte{metaBucket, accountsBucket, usageBucket, sentBucket} {
		if _, err := tx.CreateBucketIfNotExists(name); err != nil {
			return err
		}
	}
	if err := tx.Bucket(metaBucket).Put(formatField, []byte(want)); err != nil {
		return err
	}
	return tx.Bucket(accountsBucket).ForEach(func(name, data []byte) error {
		var account counters
		if err := json.Unmarshal(data, &account); err != nil {
			return fmt.Errorf("the account %q is damaged: %w", name, err)
		}
		if account.sweep(time.Now()); len(account) == 0 {
			b.changed[string(name)] = true
		} else {
			b.accounts[string(name)] = account
		}
		return nil
	})
}

// updateWithAccounts also writes the accounts that have changed.
func (b *Bolt) updateWithAccounts(ctx context.Context, write func(*bbolt.Tx) error) error {
	changed := map[string]bool{}
	err := b.update(ctx, func(tx *bbolt.Tx) error {
		b.mu.Lock()
		changed, b.changed = b.changed, changed
		b.mu.Unlock()
		for name := range changed {
			if err := b.saveAccount(tx.Bucket(accountsBucket), name); err != nil {
				return err
			}
		}
		return write(tx)
	})
	if err != nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		maps.Copy(b.changed, changed)
	}
	return err
}

func (b *Bolt) saveAccount(bucket *bbolt.Bucket, name string) error {
	b.mu.Lock()
	empty := len(b.accounts[name]) == 0
	data, err := json.Marshal(b.accounts[name])
	b.mu.Unlock()
	switch {
	case err != nil:
		return err
	case empty:
		return bucket.Delete([]byte(name))
	}
	return bucket.Put([]byte(name), data)
}

// Check implements Ledger. OpenBolt has checked the format.
func (b *Bolt) Check(ctx context.Context) error {
	return b.view(ctx, func(*bbolt.Tx) error { return nil })
}

// CopyTo writes the file as it is at one moment, while it stays in use.
func (b *Bolt) CopyTo(w io.Writer) error {
	return b.view(context.Background(), func(tx *bbolt.Tx) error {
		_, err := tx.WriteTo(w)
		return err
	})
}

// Close implements Ledger.
func (b *Bolt) Close() error {
	err := b.updateWithAccounts(context.Background(), func(*bbolt.Tx) error { return nil })
	if errors.Is(err, bolterrors.ErrDatabaseNotOpen) {
		return nil
	}
	return errors.Join(err, b.db.Close())
}
