package dashboard

import (
	"testing"
	"time"
)

func TestASessionEndsWhenIdleOrOld(t *testing.T) {
	d, now := New(Options{AdminKey: "one"}), time.Unix(1e9, 0)
	d.now = func() time.Time { return now }
	began := now
	first := d.seal(d.extend(began))
	for token := first; ; token = d.seal(d.extend(began)) {
		now = now.Add(idleLife - time.Second)
		if young := now.Sub(began) < fullLife; d.Accepts(token) != young {
			t.Fatalf("a renewed session of %v: accepted is %v", now.Sub(began), !young)
		} else if !young {
			break
		}
	}
	if now = began.Add(idleLife); d.Accepts(first) {
		t.Error("an idle session lives on")
	}
}

func TestOnlyTheAdminKeyMakesATokenAndNoChangeKeepsIt(t *testing.T) {
	d := New(Options{AdminKey: "one"})
	token := d.seal(d.extend(time.Now()))
	if !New(Options{AdminKey: "one"}).Accepts(token) || New(Options{AdminKey: "two"}).Accepts(token) ||
		New(Options{AdminKey: "one", Salt: "more"}).Accepts(token) {
		t.Error("a token must hold under its own key and salt alone")
	}
	if keyless := New(Options{}); keyless.Accepts(keyless.seal(keyless.extend(time.Now()))) {
		t.Error("no key must mean no session")
	}
	for i := range len(token) {
		changed := []byte(token)
		changed[i] ^= 1
		if d.Accepts(string(changed)) || d.Accepts(token[:i]) {
			t.Errorf("a change at %d was accepted", i)
		}
	}
}
