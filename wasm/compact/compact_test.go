package compact_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm/compact"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/quickjs"
	"github.com/rung/rung/wasm/rewrite"
	"github.com/tetratelabs/wazero"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// compiled returns wazero's own code for a real engine.
func compiled(t *testing.T) compact.File {
	t.Helper()
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 code is compacted")
	}
	source, err := engine.InCache(must(cachedir.Default()), quickjs.New()).Install(t.Context(), nil)
	if err != nil {
		tiertest.Missing(t, err)
	}
	module, _, err := rewrite.Instrument(must(os.ReadFile(filepath.Join(source, "module.wasm"))))
	dir := t.TempDir()
	config := wazero.NewRuntimeConfigCompiler().WithCompilationCache(must(wazero.NewCompilationCacheWithDir(dir)))
	r := wazero.NewRuntimeWithConfig(t.Context(), config.WithDebugInfoEnabled(false))
	defer func() { _ = r.Close(t.Context()) }()
	must(r.CompileModule(t.Context(), must(module, err)))
	data := must(os.ReadFile(must(filepath.Glob(filepath.Join(dir, "*", "*")))[0]))
	file := must(compact.Parse(data))
	if !bytes.Equal(file.Bytes(), data) {
		t.Fatal("the file isn't written as it was read")
	}
	return file
}

func TestAnEnginesCodeShrinksUnlessItIsUnknown(t *testing.T) {
	before := compiled(t)
	after := must(before.Compacted()).Code
	if len(after.Bytes)*10 > len(before.Code.Bytes)*8 {
		t.Errorf("%d bytes became %d", len(before.Code.Bytes), len(after.Bytes))
	}
	for name, code := range map[string]string{
		"no instruction":           "\x06",
		"a jump into another":      "\xe9\x01\x00\x00\x00\xb8\x01\x00\x00\x00\xc3",
		"a jump out":               "\xe9\x00\x01\x00\x00",
		"a call into a function":   "\xe8\x00\x00\x00\x00\xc3",
		"a constant in the code":   "\xf3\x0f\x6f\x05\x01\x00\x00\x00\xc3\xc3",
		"a short jump":             "\xeb\x00\xc3",
		"a jump that has no table": "\xff\xe0",
	} {
		before.Code = compact.Code{Bytes: []byte(code), Functions: []int{0}}
		if _, err := before.Compacted(); !errors.Is(err, compact.ErrUnknown) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEveryChangeOfMeaningIsNoticed(t *testing.T) {
	const ret, trap = "\xc3", "\x48\x8d\x2d\xf9\xff\xff\xff\xc3"
	row := func(distance byte) string { return string([]byte{distance, 0, 0, 0, 0, 0, 0, 0}) }
	// It checks, calls the second function, and jumps by a table of two rows.
	parts := map[string]string{
		"check": "\x73\x08", "trap": trap, "call": "\xe8\x1d\x00\x00\x00", "table": "\x48\x8d\x0d\x02\x00\x00\x00\xff\xe1",
		"first row": row(16), "last row": row(18), "cases": "\x50" + ret + "\x51" + ret, "second": "\x52" + ret,
	}
	code := func(part, instead string) compact.Code {
		var all []byte
		for _, name := range []string{"check", "trap", "call", "table", "first row", "last row", "cases", "second"} {
			if name == part {
				all = append(all, instead...)
			} else {
				all = append(all, parts[name]...)
			}
		}
		return compact.Code{Bytes: append(all, "\xcc\xcc\xcc\xcc"...), Functions: []int{0, 44}}
	}
	if err := compact.Compare(code("", ""), code("", "")); err != nil {
		t.Fatal(err)
	}
	for _, change := range [][2]string{
		{"check", "\x72\x08"}, {"check", "\x77\x08"}, {"check", "\xeb\x08"}, {"check", "\x73\x0d"}, {"check", "\x73\x7f"},
		{"trap", trap[:7] + "\x90"}, {"trap", "\x48\x8d\x2d\xf8\xff\xff\xff\xc3"}, {"trap", "\x48\x8d\x25" + trap[3:]},
		{"call", "\xe8\x1e\x00\x00\x00"}, {"table", "\x48\x8d\x0d\x0a\x00\x00\x00\xff\xe1"},
		{"first row", row(18)}, {"last row", row(16)}, {"cases", "\x50" + ret + "\x50" + ret}, {"second", "\xeb\xfe"},
	} {
		if compact.Compare(code("", ""), code(change[0], change[1])) == nil {
			t.Errorf("%s as %x went unnoticed", change[0], change[1])
		}
	}
}
