package rewrite

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/tetratelabs/wazero"
)

// withBody is a module with 1 to 3 pages of memory, which exports f, from i32 to i32.
func withBody(body string) []byte {
	const sections = header + "\x01\x06\x01\x60\x01\x7f\x01\x7f\x03\x02\x01\x00\x05\x04\x01\x01\x01\x03\x07\x05\x01\x01f\x00\x00\x0a"
	return appendVector([]byte(sections), appendVector([]byte{1}, []byte("\x00"+body+"\x0b")))
}

func TestMergedChecksChangeNoAnswer(t *testing.T) {
	const (
		storeAndLoad = "\x20\x00\x41\x07\x36\x02\x04\x20\x00\x28\x02\x04"
		trap         = math.MaxUint64
	)
	for name, c := range map[string]struct {
		body           string
		argument, want uint64
	}{
		"the last word of memory":      {storeAndLoad, PageSize - 8, 7},
		"the last word after growth":   {"\x41\x01\x40\x00\x1a" + storeAndLoad, 2*PageSize - 8, 7},
		"an address beyond all memory": {storeAndLoad, 2 * PageSize, trap},
		"an address that would wrap":   {storeAndLoad, 1<<32 - 4, trap},
		"a constant address":           {"\x41\x08\x20\x00\x36\x02\x04\x20\x00\x28\x02\x00", 12, 12},
		"a negative constant address":  {"\x41\x7c\x28\x02\x08", 0, trap},
		"a pointer that changes":       {"\x20\x00\x41\x09\x22\x00\x36\x02\x00\x41\x20\x28\x02\x00\x20\x00\x6a", 32, 18},
		"an if with no else":           {"\x20\x00\x41\x05\x36\x02\x00\x20\x00\x45\x04\x40\x00\x0b\x20\x00\x28\x02\x00", 16, 5},
		"the size":                     {"\x3f\x00", 0, 1},
		"the size before growth":       {"\x20\x00\x40\x00", 1, 1},
		"growth that fails":            {"\x20\x00\x40\x00", 9, 1<<32 - 1},
	} {
		merged, err := MergeChecks(withBody(c.body))
		if err != nil {
			t.Fatal(name, err)
		}
		for form, binary := range map[string][]byte{"as it was": withBody(c.body), "merged": merged} {
			runtime := wazero.NewRuntime(t.Context())
			module, err := runtime.Instantiate(t.Context(), binary)
			if err != nil {
				t.Fatal(name, form, err)
			}
			got := uint64(trap)
			if results, err := module.ExportedFunction("f").Call(t.Context(), c.argument); err == nil {
				got = uint64(uint32(results[0]))
			}
			if got != c.want {
				t.Errorf("%s, %s: got %d, want %d", name, form, got, c.want)
			}
			_ = runtime.Close(context.Background())
		}
	}
}

func FuzzMergeChecks(f *testing.F) {
	f.Add([]byte(sample))
	f.Add(withBody("\x0b\x05\x0c\x09\x28\x02\x00"))
	f.Fuzz(func(t *testing.T, module []byte) {
		if _, err := MergeChecks(module); err != nil && !errors.Is(err, ErrUnsupported) {
			t.Error(err)
		}
	})
}
