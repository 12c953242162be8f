package mcp

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/image"
)

func TestAnImageIsDescribedByItsOwnRecord(t *testing.T) {
	const file = "its file"
	store := image.Open(t.TempDir(), t.TempDir())
	err := store.Receive(t.Context(), &image.Image{
		Name: "ml", Digest: fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(file))), Size: int64(len(file)),
		Runtimes: map[string]string{"python": "CPython 3.12"}, Languages: map[string]image.Language{"c": {}},
		Software: image.Software{Python: []string{"torch 2.4"}},
	}, func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(file)), nil })
	if err != nil {
		t.Fatal(err)
	}
	v := &visit{adapter: &adapter{Service: &compat.Service{Images: store}}}
	if languages, software := v.installed("ml"); languages != " Languages: c, python (CPython 3.12)." || !slices.Equal(software.Python, []string{"torch 2.4"}) {
		t.Errorf("got %q and %q", languages, software)
	}
	if languages, software := v.installed("absent"); languages != "" || software.Python != nil {
		t.Errorf("an image that this node lacks has %q and %q", languages, software)
	}
}

func TestALongListIsCounted(t *testing.T) {
	if got := sentence("Has", []string{"one", "two", "three", "four"}, 10); got != "Has: one, two, and 2 more." {
		t.Errorf("got %q", got)
	}
}
