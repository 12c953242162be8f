package wasm_test

import (
	"errors"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm"
	"github.com/rung/rung/wasm/wasmtest"
)

func TestBothEnginesHaveTheEssentials(t *testing.T) {
	stock, tuned := wasmtest.On(t, wasm.Stock), wasmtest.On(t, wasm.Tuned)
	for code, want := range map[string]string{
		"import math\nprint(math.exp(1) == math.e, 10.0 ** -5)":                                    "True 1e-05",
		"def f():\n    '''a\n    b'''\nprint(repr(f.__doc__))":                                     `'a\nb'`,
		"import tomllib\nprint(tomllib.loads('a = 1'))":                                            "{'a': 1}",
		"import zlib, bz2\nprint(zlib.crc32(bz2.decompress(bz2.compress(b'a'))))":                  "3904355907",
		"import sqlite3\nprint(sqlite3.connect('a.db').execute('select 6 * 7').fetchone())":        "(42,)",
		"import _decimal, pyexpat, _sha3, _blake2, unicodedata\nprint(unicodedata.name('é')[-5:])": "ACUTE",
		"import functools\nf = functools.cache(lambda n: n and f(n - 1) + 1)\nprint(f(450))":       "450",
		"try: open('x')\nexcept OSError as e: print(e)":                                            "[Errno 2] No such file or directory: 'x'",
	} {
		for name, tier := range map[string]tiers.Tier{"stock": stock, "tuned": tuned} {
			if reply, err := tiertest.Try(t.Context(), tier, api.RunRequest{Code: code}); err != nil || reply.Stdout != want+"\n" {
				t.Errorf("%s\non %s got %+v, %v\nwant %s", code, name, reply, err, want)
			}
		}
	}

	// The stock engine climbs for what only the tuned one has.
	for code, want := range map[string]string{
		"import lzma; assert lzma.decompress(lzma.compress(b'a', preset=0)) == b'a'": "the module lzma",
		"from typing import TypeIs":                                                  "typing.TypeIs",
		"import math; assert math.fma(1, 2, 3) == 5":                                 "math.fma",
		"assert 'a'.replace('a', 'b', count=1) == 'b'":                               "Python 3.13",
		"import sqlite3; sqlite3.connect(':memory:').execute('select concat(1, 2)')": "a newer SQLite",
	} {
		_, err := tiertest.Try(t.Context(), stock, api.RunRequest{Code: code})
		if need, ok := errors.AsType[*tiers.NeedError](err); !ok || need.Need != want {
			t.Errorf("%s: got %v, want a need of %s", code, err, want)
		}
		if reply, err := tiertest.Try(t.Context(), tuned, api.RunRequest{Code: code}); err != nil || reply.Status != api.StatusOK {
			t.Errorf("%s: the tuned engine gave %+v, %v", code, reply, err)
		}
	}
}

func TestTheTunedLibraryIsCompiledAlreadyAndCantBeChanged(t *testing.T) {
	const code = `
import errno, importlib.machinery, os
importlib.machinery.SourceFileLoader.source_to_code = None
import tomllib, wave
path = wave.__file__
for change in (lambda: open(path, "w"), lambda: os.remove(path), lambda: os.rename(path, path + "2"), lambda: open(path + "2", "x")):
    try: change()
    except OSError as e: print(e.errno in (errno.EROFS, errno.EACCES))
print(path, "class Wave_read" in open(path).read())
`
	want := "True\nTrue\nTrue\nTrue\n/usr/lib/python3.13/wave.py True\n"
	if reply, err := tiertest.Try(t.Context(), wasmtest.On(t, wasm.Tuned), api.RunRequest{Code: code}); err != nil || reply.Stdout != want {
		t.Errorf("got %+v, %v", reply, err)
	}
}
