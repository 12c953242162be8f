package linear

import (
	"bytes"
	"math/rand/v2"
	"path/filepath"
	"testing"
)

func TestResetRestoresEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	image := make([]byte, 4*privateCap)
	for i := range len(image) / 2 {
		image[i] = byte(random.Int())
	}
	path := filepath.Join(t.TempDir(), "memory")
	if err := Save(path, image); err != nil {
		t.Fatal(err)
	}
	for name, choose := range map[string]func(*Snapshot){
		"as the kernel allows": func(*Snapshot) {},
		"without a scan": func(s *Snapshot) {
			if s.pages != nil {
				s.pages.canScan = false
			}
		},
		"without a page map": func(s *Snapshot) { s.pages = nil },
		"as on macOS":        func(s *Snapshot) { s.remap = true },
	} {
		snapshot, err := Open(path)
		if err != nil {
			t.Fatal(err)
		}
		choose(snapshot)
		m, err := New(snapshot)
		if err != nil {
			t.Fatal(err)
		}
		live := m.Reallocate(snapshot.Size())
		for _, writes := range []int{0, 1, 50, 50, 700, 5000, 3} {
			for range writes {
				live[random.IntN(len(live))]++
			}
			if err := m.Reset(); err != nil || !bytes.Equal(live, image) {
				t.Errorf("%s, after %d writes: the memory differs (%v)", name, writes, err)
			}
		}
		// A page that is private already is written with no fault. One that was only read has its fault then.
		for round := range 200 {
			at := round / 4 * 8192
			if live[at+4096] != image[at+4096] {
				t.Fatalf("%s: a page that was never written differs", name)
			}
			live[at+round%4/2*4096]++
			if err := m.Reset(); err != nil || !bytes.Equal(live[:1<<20], image[:1<<20]) {
				t.Fatalf("%s, in round %d: the memory differs (%v)", name, round, err)
			}
		}
		m.Limit = snapshot.Size() + 1<<16
		if m.Reallocate(m.Limit) == nil || m.Reallocate(m.Limit+1<<16) != nil || m.Reset() == nil {
			t.Errorf("%s: growth isn't held to the limit, or was reset", name)
		}
		m.Free()
	}
}
