package layers

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/pkgspec"
	"github.com/rung/rung/tiers"
)

func keyOf(name string) Key {
	return Key{Owner: "acme", Image: "sha256:1", Packages: pkgspec.List{{Manager: pkgspec.Pip, Name: name}}}
}

func writing(text string) Build {
	return func(_ context.Context, tar io.Writer) (int64, error) {
		n, err := io.WriteString(tar, text)
		return int64(n), err
	}
}

type mounted struct {
	tiers.Outfitter
	strings.Builder
}

func (m *mounted) Mount(_ context.Context, l tiers.Layer) error {
	_, err := io.Copy(m, l.Tar)
	return err
}

// contents closes a layer, and gives what a sandbox would get of it, or the error.
func contents(l *Layer, err error) string {
	var m mounted
	if err == nil {
		defer l.Close()
		err = l.MountOn(context.Background(), &m)
	}
	if err != nil {
		return err.Error()
	}
	return m.String()
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %.200q, want %.200q", got, want)
	}
}

func TestEachPartOfTheKeyHasItsOwnLayer(t *testing.T) {
	c, key := New(Options{Dir: t.TempDir()}), keyOf("a")
	expect(t, contents(c.Get(t.Context(), key, writing("first"))), "first")
	owner, image, index := key, key, key
	owner.Owner, image.Image, index.Index = "other", "sha256:2", "other"
	for _, other := range []Key{owner, image, index, keyOf("b")} {
		expect(t, contents(c.Get(t.Context(), other, writing("its own"))), "its own")
	}
	expect(t, contents(New(c.Options()).Get(t.Context(), key, writing("again"))), "first")
}

func TestCallersShareOneInstallWhichOutlivesTheFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, finish, got := New(Options{Dir: t.TempDir()}), make(chan struct{}), make(chan string)
		var builds atomic.Int32
		ask := func(ctx context.Context, c *Cache) {
			got <- contents(c.Get(ctx, keyOf("a"), func(ctx context.Context, tar io.Writer) (int64, error) {
				builds.Add(1)
				<-finish
				n, _ := io.WriteString(tar, "made")
				return int64(n), ctx.Err()
			}))
		}
		first, leave := context.WithCancel(t.Context())
		go ask(first, c)
		synctest.Wait()
		// The last stands for another server with the same folder.
		for _, cache := range []*Cache{c, c, New(c.Options())} {
			go ask(t.Context(), cache)
		}
		synctest.Wait()
		leave()
		expect(t, <-got, context.Canceled.Error())
		close(finish)
		expect(t, <-got+<-got+<-got, "mademademade")
		if builds.Load() != 1 {
			t.Errorf("it was built %d times", builds.Load())
		}
	})
}

func TestAFailureLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Dir: t.TempDir(), Timeout: time.Minute})
		endless := func(ctx context.Context, _ io.Writer) (int64, error) { <-ctx.Done(); return 0, ctx.Err() }
		if _, err := c.Get(t.Context(), keyOf("a"), endless); api.CodeOf(err) != api.CodeInstallFailed || !strings.Contains(err.Error(), "more than 1m0s") {
			t.Errorf("an endless install gave %v", err)
		}
		expect(t, contents(c.Get(t.Context(), keyOf("a"), func(context.Context, io.Writer) (int64, error) { return 0, errors.New("no") })), "no")
		// An install that no one waits for is stopped.
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		expect(t, contents(c.Get(impatient, keyOf("a"), endless)), context.DeadlineExceeded.Error())
		synctest.Wait()
		if left, _ := os.ReadDir(c.o.Dir); len(left) > 0 {
			t.Errorf("%v is left", left)
		}
		expect(t, contents(c.Get(t.Context(), keyOf("a"), writing("made"))), "made")
	})
}

func TestALayerExpiresButNotForASession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := New(Options{Dir: t.TempDir(), MaxAge: time.Hour})
		for _, text := range []string{"old", "too soon"} {
			expect(t, contents(c.Get(t.Context(), keyOf("a"), writing(text))), "old")
			time.Sleep(40 * time.Minute)
		}
		expect(t, contents(c.Find(keyOf("a")), nil), "old")
		expect(t, contents(c.Get(t.Context(), keyOf("a"), writing("new"))), "new")
	})
}

func TestTheLeastLatelyUsedIsEvictedAndStaysWholeForItsHolder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, text := New(Options{Dir: t.TempDir(), CacheMB: 1}), strings.Repeat("x", 400<<10)
		get := func(name string) (*Layer, error) {
			time.Sleep(time.Minute)
			return c.Get(t.Context(), keyOf(name), writing(text))
		}
		expect(t, contents(get("a")), text)
		held, err := get("b")
		expect(t, contents(get("a"))+contents(get("c")), text+text)
		if c.Find(keyOf("b")) != nil {
			t.Error("b is still there")
		}
		expect(t, contents(held, err)+contents(c.Find(keyOf("a")), nil), text+text)
	})
}

func TestADamagedLayerIsInstalledAgain(t *testing.T) {
	c := New(Options{Dir: t.TempDir()})
	expect(t, contents(c.Get(t.Context(), keyOf("a"), writing("whole"))), "whole")
	path := c.path(keyOf("a"))
	whole, _ := os.ReadFile(path)
	for i := range whole {
		flipped := []byte(string(whole))
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, whole[:i]} {
			if err := os.WriteFile(path, damaged, 0o600); err != nil {
				t.Fatal(err)
			}
			expect(t, contents(c.Get(t.Context(), keyOf("a"), writing("again"))), "again")
		}
	}
}
