package tiertest

import (
	"strings"

	"github.com/rung/rung/api"
)

func pythonCases() []Case {
	return []Case{
		{Name: "the last expression is a result", Request: python("n = 9\nprint('a')\n[n,\n n + 1\n]"), Want: Want{Stdout: "a\n", Result: "[9, 10]"}},
		{Name: "many lines", Request: python("for _ in range(3000): print('line')"), Want: Want{Stdout: strings.Repeat("line\n", 3000)}},
		{
			Name: "bytes that aren't UTF-8", Request: python("import os\nprint('x', end='')\n_ = os.write(1, b'\\xffy')"),
			Want: Want{Stdout: "x\uFFFDy"},
		},
		{Name: "stderr is no failure", Request: python("import logging\nlogging.error('mind')"), Want: Want{StderrHas: "ERROR:root:mind"}},
		{
			Name: "a syntax error with unread stdin", Request: api.RunRequest{Code: "print(1)\nclass :", Stdin: strings.Repeat("y", 1<<20)},
			Want: Want{Exception: "SyntaxError", StderrHas: "line 2"},
		},
		{
			Name: "a traceback has only the program's frames", Request: python("import json\n\njson.loads('{')"),
			Want: Want{Exception: "JSONDecodeError", StderrHas: "(most recent call last):\n  File \"main.py\", line 3, in <module>\n    json.loads('{')\n"},
		},
		{Name: "a traceback points at the fault", Request: python("x = 1/0"), Want: Want{Exception: "ZeroDivisionError", StderrHas: "    x = 1/0\n        ~^~\n"}},
		{Name: "exit code 137 is the program's own", Request: python("raise SystemExit(137)"), Want: Want{ExitCode: 137}},
		{Name: "an abrupt exit", Request: python("import os\nprint('bye')\nos._exit(3)"), Want: Want{ExitCode: 3, Stdout: "bye\n"}},
		{
			Name: "input past the end of stdin", Request: api.RunRequest{Code: "print(input('? '))\ninput()", Stdin: "é"},
			Want: Want{Stdout: "? é\n", Exception: "EOFError"},
		},
		{
			Name: "a script's surroundings",
			Request: api.RunRequest{
				Code: "import os, sys\nprint(__name__, sys.argv, os.environ['A'], os.getcwd(), os.path.expanduser('~'))",
				Args: []string{"x y", "$z"}, Env: map[string]string{"A": "b=é"},
			},
			Want: Want{Stdout: "__main__ ['main.py', 'x y', '$z'] b=é /workspace /home/sandbox\n"},
		},
		{Name: "source saved on Windows", Request: python("\uFEFFif 1:\r\n    print('ü')\r\n2\r\n"), Want: Want{Stdout: "ü\n", Result: "2"}},
		{
			Name: "exit handlers run, and open files are flushed", Request: python("import atexit\n_ = atexit.register(print, 'last')\nf = open('a', 'w')\n_ = f.write('b')"),
			Want: Want{Stdout: "last\n", Files: map[string]string{"a": "b"}},
		},
		{
			Name: "a file is flushed after the program froze it", Request: python("import gc\nf = open('a', 'w')\nf.write('b')\ngc.freeze()"),
			Want: Want{Files: map[string]string{"a": "b"}},
		},
		{
			Name:    "an object of an unhashable class is finalised",
			Request: python("class M(type):\n    __hash__ = None\nclass C(metaclass=M):\n    def __del__(self): print('gone')\nc = C()"),
			Want:    Want{Stdout: "gone\n"},
		},
		{
			Name: "a suspended generator is closed", Want: Want{Stdout: "closed\n"},
			Request: python("def f():\n    try: yield\n    finally: print('closed')\ng = f()\nnext(g)"),
		},
		{
			Name: "deep memoised recursion", Request: python("import functools\n@functools.cache\ndef f(n): return n and f(n - 1) + 1\nf(400)"),
			Want: Want{Result: "400"},
		},
		{Name: "endless recursion", Request: python("def f(): f()\nf()"), Want: Want{Exception: "RecursionError"}},
		{Name: "the word size", Linux: true, Request: python("import sys\nsys.maxsize.bit_length()"), Want: Want{Result: "63"}},
		{
			Name: "a named time zone", Linux: true,
			Request: python("import datetime as d, zoneinfo as z\nprint(d.datetime(2024, 7, 1, tzinfo=z.ZoneInfo('Europe/Paris')).utcoffset())"),
			Want:    Want{Stdout: "2:00:00\n"},
		},
		{
			Name: "a caught import", Linux: true, Request: python("try:\n    import yaml_or_so\nexcept ImportError:\n    import jinja2\nprint('found')"),
			Want: Want{Stdout: "found\n"},
		},
		{Name: "a feature test", Linux: true, Request: python("import os\nprint('once')\nhasattr(os, 'fork')"), Want: Want{Stdout: "once\n", Result: "True"}},
	}
}

func fileCases() []Case {
	return []Case{
		{
			Name: "names survive",
			Request: given(python("import os\nprint(sorted(os.listdir()))\n_ = open('naïve 2.txt', 'w').write(open('d/南.csv').read())"),
				api.InputFile{Path: "año 1.csv", Content: "a"}, api.InputFile{Path: "北.csv", Content: "b"}, api.InputFile{Path: "d/南.csv", Content: "c"}),
			Want: Want{Stdout: "['año 1.csv', 'd', '北.csv']\n", Files: map[string]string{"naïve 2.txt": "c"}},
		},
		{
			Name: "only what changed in the workspace comes back",
			Request: given(python(`import os, helper
os.remove('gone')
os.makedirs('a/b')
for path in '/mnt/data/a/b/new', 'changed', '/tmp/scratch', os.path.expanduser('~/note'):
    with open(path, 'r+b' if path == 'changed' else 'wb') as f: f.write(helper.DATA)`),
				api.InputFile{Path: "helper.py", Content: "DATA = b'\\0\\xff'"}, api.InputFile{Path: "gone"}, api.InputFile{Path: "changed", Content: "ab"}),
			Want: Want{Files: map[string]string{"a/b/new": "\x00\xff", "changed": "\x00\xff"}},
		},
		{
			Name: "a read-only file can't be changed",
			Request: given(python(`import os
open('/tmp/other', 'w').close()
for change in (lambda: open('d/key', 'w'), lambda: os.remove('d/key'), lambda: os.rename('d/key', 'd/moved'),
               lambda: os.truncate('d/key', 0), lambda: os.replace('/tmp/other', 'd/key')):
    try: change()
    except OSError: print('refused', end=' ')
print(open('d/key').read())`), api.InputFile{Path: "d/key", Content: "kept", ReadOnly: true}),
			Want: Want{Stdout: strings.Repeat("refused ", 5) + "kept\n"},
		},
		{
			Name:    "the workspace and /tmp each have the whole size",
			Request: within(api.Limits{WorkspaceMB: 1}, given(python("open('/tmp/b', 'w').write(open('a').read())"), api.InputFile{Path: "a", Content: strings.Repeat("a", 1<<20)})),
			Want:    Want{Result: "1048576"},
		},
		{
			Name: "a full workspace",
			Request: within(api.Limits{WorkspaceMB: 4}, python(`import errno, os
try:
    with open('big', 'wb') as f:
        for _ in range(6): f.write(bytes(1 << 20))
except OSError as e: print(e.errno == errno.ENOSPC)
os.remove('big')`)),
			Want: Want{Stdout: "True\n"},
		},
	}
}
