package wasm_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm/wasmtest"
)

func TestANeedIsNamedEvenWhenTheProgramCatchesIt(t *testing.T) {
	tier := wasmtest.New(t)
	for code, want := range map[string]string{
		"import numpy":                  "the module numpy",
		"__import__('sub' + 'process')": "the module subprocess",
		"import platform":               "the module platform",
		"import importlib.util as u; u.find_spec('scipy')": "the module scipy",
		"hasattr(os, 'fork')":                              "os.fork",
		"from signal import alarm":                         "signal.alarm",
		"os.cpu_count()":                                   "os.cpu_count",
		"sys.getsizeof(1)":                                 "sys.getsizeof",
		"os.path.exists('/etc/passwd')":                    "the path /etc/passwd",
		"os.path.exists('/usr/bin/cc')":                    "the path /usr/bin/cc",
		"import email.utils as u; u.make_msgid()":          "the module socket",
		"import tarfile; tarfile.open('a', 'w').add('.')":  "the module pwd",
		"os.chmod('.', 0o500)":                             "file permissions",
		"os.listdir('/')":                                  "the path /",
		"open('../proc/self/status')":                      "the path /proc/self/status",
		"[open(f'/tmp/{n}', 'w') and 0 for n in range(2000)]; [(s, next(s)) for s in map(os.scandir, ['/tmp'] * 900)]": "more open folders",
		"os.environ['TZ'] = 'Asia/Tokyo'":              "time zones",
		"os.symlink('a', 'b')":                         "symbolic links",
		"import threading; threading.Thread().start()": "threads",
		"len(range(10**12))":                           "a 64-bit word",
		"import struct; struct.calcsize('P')":          "a 64-bit word",
		"hash(frozenset())":                            "64-bit hashes",
		"raise OSError(6, 'no device')":                "Linux's error numbers",
		"sys.setrecursionlimit(10**5); import functools; f = functools.cache(lambda n: n and f(n - 1)); f(20000)": "a deeper stack",
	} {
		_, err := tiertest.Try(t.Context(), tier, api.RunRequest{Code: "import os, sys\ntry:\n    " + code + "\nexcept BaseException: pass"})
		if need, ok := errors.AsType[*tiers.NeedError](err); !ok || need.Need != want {
			t.Errorf("%s: got %v, want a need of %s", code, err, want)
		}
	}
}

func TestOrdinaryPythonGetsLinuxsAnswerWithoutClimbing(t *testing.T) {
	tier := wasmtest.New(t)
	for code, want := range map[string]string{
		"try: open('/nowhere/x')\nexcept OSError as e: print(repr(e), e)":                                             "FileNotFoundError(2, 'No such file or directory') [Errno 2] No such file or directory: '/nowhere/x'",
		"import errno, pathlib\nprint(errno.ENOENT, pathlib.Path('x').exists())":                                      "2 False",
		"try: 2.0 ** 9999\nexcept OverflowError as e: print(e)":                                                       "(34, 'Numerical result out of range')",
		"import sys\nclass A:\n    def __del__(s): print('gone')\na, sys.kept = A(), lambda: 0":                       "gone",
		"try: import winreg\nexcept ImportError: print('no')":                                                         "no",
		"import math\nprint(math.exp(1) == math.e, 10.0 ** -5)":                                                       "True 1e-05",
		"import sys\nprint(min(sys.maxsize, 2**64), sys.platform)":                                                    "9223372036854775807 linux",
		"class P:\n    def __hash__(s): return hash((1, 2))\nprint(len({P()}))":                                       "1",
		"import time\nt = time.time(); time.sleep(0.02)\nprint(time.time() - t > 0.0199, time.time() != time.time())": "True True",
		"import sqlite3\nprint(sqlite3.connect('a.db').execute('select 6 * 7').fetchone())":                           "(42,)",
		"import tempfile\nwith tempfile.TemporaryDirectory() as d: print(open(d + '/a', 'w').write('ab'), d[:5])":     "2 /tmp/",
		"open('m.py', 'w').write('x = 1')\nimport m\nprint(m.x)":                                                      "1",
		"import mimetypes, email.message, tomllib, tarfile\nprint(tomllib.loads('a = 1'))":                            "{'a': 1}",
		"class A:\n    def __del__(s): print(word)\nword, a = 'gone', A()":                                            "gone",
		"import sys\nsys.setrecursionlimit(10**5)\nf = lambda n: n and f(n - 1) + 1\nprint(f(20000))":                 "20000",
	} {
		reply, err := tiertest.Try(t.Context(), tier, api.RunRequest{Code: code})
		if err != nil || reply.Stdout != want+"\n" || reply.Stderr != "" {
			t.Errorf("%s\ngot %+v, %v\nwant %s", code, reply, err, want)
		}
	}
}

func TestTheLastExpressionIsFoundHoweverItIsLaidOut(t *testing.T) {
	tier := wasmtest.New(t)
	for code, want := range map[string]string{
		"":                             "",
		"# only a comment":             "",
		"1\n\n# after\n":               "1",
		"x = 1; x + 1":                 "2",
		"1;":                           "",
		"'a;b'":                        "'a;b'",
		"x = [\n1\n]":                  "",
		"[n\nfor n in (1, 2)\n]":       "[1, 2]",
		"'''a\nif b'''":                "'a\\nif b'",
		"x = '''\n5\n'''":              "",
		"1 + \\\n2":                    "3",
		"if 1:\n    5":                 "",
		"if 0: pass\nelse: 5":          "",
		"@staticmethod\ndef f(): pass": "",
		"exceptions = 2\nexceptions":   "2",
		"x = 1\rx":                     "1",
		"from __future__ import annotations\ndef f(a: Missing): pass": "",
	} {
		reply := tiertest.Run(t, tier, api.RunRequest{Code: code})
		t.Run(code, func(t *testing.T) { tiertest.Case{Want: tiertest.Want{Result: want}}.Check(t, reply) })
	}
	rich := tiertest.Run(t, tier, api.RunRequest{Code: "class T:\n    def _repr_html_(s): return '<b>'\ndisplay(T())\n1"})
	if len(rich.Results) != 2 || rich.Results[0]["text/html"] != "<b>" {
		t.Errorf("got %v", rich.Results)
	}
}

func TestAChainedTracebackHasOnlyTheProgramsFrames(t *testing.T) {
	code := "import json\ntry:\n    json.loads('')\nexcept ValueError as e:\n    raise KeyError('k') from e"
	got := tiertest.Run(t, wasmtest.New(t), api.RunRequest{Code: code}).Exception
	if got == nil || got.Message != "'k'" || strings.Count(got.Traceback, "File ") != 2 || strings.Count(got.Traceback, `File "main.py"`) != 2 {
		t.Errorf("got %+v", got)
	}
}
