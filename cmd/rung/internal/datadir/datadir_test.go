package datadir

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestOneServerHoldsAFolderAtATime(t *testing.T) {
	d := Dir(filepath.Join(t.TempDir(), "not", "there"))
	unlock, err := d.Lock()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := d.Lock(); err == nil || !strings.Contains(err.Error(), "RUNG_DATA_DIR") {
		t.Errorf("a second lock gave %v", err)
	}
	unlock()
	if unlock, err = d.Lock(); err != nil {
		t.Fatal(err)
	}
	unlock()
}

func TestOnlyALiveServersURLIsBelieved(t *testing.T) {
	d := Dir(t.TempDir())
	if err := os.WriteFile(d.join(urlFile), []byte("http://left.invalid\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if url, err := d.URL(); !errors.Is(err, ErrNoServer) {
		t.Errorf("a dead server's file gave %q, %v", url, err)
	}
	withdraw, err := d.Publish("http://live.invalid")
	if err != nil {
		t.Fatal(err)
	}
	if url, err := d.URL(); url != "http://live.invalid" || err != nil {
		t.Errorf("got %q, %v", url, err)
	}
	withdraw()
	if url, err := d.URL(); !errors.Is(err, ErrNoServer) {
		t.Errorf("a withdrawn URL gave %q, %v", url, err)
	}
}

func TestAKeyIsGeneratedOnceAndAnEmptyOneIsRefused(t *testing.T) {
	file := Dir(t.TempDir()).AdminKey()
	first, err := file.ReadOrGenerate("p_")
	if again, _ := file.ReadOrGenerate("p_"); err != nil || again != first || len(first) < 40 {
		t.Fatalf("got %q, then %q, %v", first, again, err)
	}
	if other, _ := Dir(t.TempDir()).AdminKey().ReadOrGenerate("p_"); other == first {
		t.Error("two folders got one key")
	}
	if err := os.Truncate(string(file), 0); err != nil {
		t.Fatal(err)
	}
	if key, err := file.ReadOrGenerate("p_"); err == nil {
		t.Errorf("an empty file gave %q", key)
	}
}
