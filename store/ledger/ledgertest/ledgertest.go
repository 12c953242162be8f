// Package ledgertest runs a test on each real back end of the ledger.
package ledgertest

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/rung/rung/store/ledger"
	"github.com/rung/rung/store/redistest"
)

// Bolt opens an empty embedded ledger, which is closed when the test ends.
func Bolt(t testing.TB) *ledger.Bolt {
	t.Helper()
	l, err := ledger.OpenBolt(filepath.Join(t.TempDir(), "ledger.db"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := l.Close(); err != nil {
			t.Error(err)
		}
	})
	return l
}

// Each runs test, in parallel, on an empty ledger of each kind.
func Each(t *testing.T, test func(*testing.T, ledger.Ledger)) {
	t.Parallel()
	t.Run("bolt", func(t *testing.T) {
		t.Parallel()
		test(t, Bolt(t))
	})
	t.Run("redis", func(t *testing.T) {
		t.Parallel()
		test(t, ledger.NewRedis(redistest.Start(t).Client()))
	})
}

// Await waits for what is written in the background.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}
