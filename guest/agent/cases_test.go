package agent_test

import (
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers/tiertest"
)

type want = tiertest.Want

func shell(code string) api.RunRequest { return api.RunRequest{Language: api.Bash, Code: code} }

var pythonCases = []tiertest.Case{
	{
		Name: "threads end before exit handlers, and those before finalisers",
		Request: api.RunRequest{Code: `import atexit, threading, time
class Last:
    def __del__(self): print(word)
word, last = 'del', Last()
atexit.register(print, 'atexit')
threading.Thread(target=time.sleep, args=[1000], daemon=True).start()
threading.Timer(0.05, print, ['thread']).start()
time.kept = open('held', 'w')
_ = time.kept.write('x')`},
		Want: want{Stdout: "thread\natexit\ndel\n", Files: map[string]string{"held": "x"}},
	},
	{
		Name:    "globals are finalised though a library holds them",
		Request: api.RunRequest{Code: "import sys\nclass Last:\n    def __del__(self): print('del')\nlast, sys.kept = Last(), lambda: 0"},
		Want:    want{Stdout: "del\n"},
	},
	{
		Name: "spawned workers find the program's functions",
		Request: api.RunRequest{Code: `import concurrent.futures as f, multiprocessing as m
def neg(x): return -x
if __name__ == '__main__':
    with f.ProcessPoolExecutor(1, m.get_context('spawn')) as pool: print(*pool.map(neg, [1, 2]))`},
		Want: want{Stdout: "-1 -2\n"},
	},
	{
		Name:    "a fork that runs to the end doesn't end the run",
		Request: api.RunRequest{Code: "import os\nif pid := os.fork(): print(os.wait()[1])\nbool(pid)"},
		Want:    want{Stdout: "0\n", Result: "True"},
	},
	{
		Name:    "output keeps its order with a child's",
		Request: api.RunRequest{Code: "import os\nprint(1)\nos.system('echo 2 >/dev/stdout')\nprint(3)"},
		Want:    want{Stdout: "1\n2\n3\n"},
	},
	{
		Name: "variables that are read at start take effect",
		Request: api.RunRequest{
			Code: "import sys, time\nsys.flags.hash_randomization, time.tzname[0]", Env: map[string]string{"PYTHONHASHSEED": "0", "TZ": "Asia/Tokyo"},
		},
		Want: want{Result: "(0, 'JST')"},
	},
	{
		Name: "the fonts that are kept draw as their files do, without reading them",
		Request: api.RunRequest{Code: `import matplotlib.figure, matplotlib.font_manager as fonts, io, os
def reads(): return int(open('/proc/self/io').read().split('syscr:')[1].split()[0])
def draw():
    figure, png, before = matplotlib.figure.Figure((2, 1)), io.BytesIO(), reads()
    figure.text(0, 0.1, 'Sphinx 0123 収益'); figure.text(0, 0.5, 'of quartz 수익', weight='bold')
    figure.savefig(png)
    return png.getvalue(), reads() - before
path = fonts.findfont('sans')
print(io.open is open, fonts.get_font(path).fname == os.path.realpath(path))
mapped, few = draw()
fonts._get_font.cache_clear()
plain, many = draw()
print(mapped == plain, few < 10 < many or (few, many))`},
		Want: want{Stdout: "True True\nTrue True\n"},
	},
	{
		Name:    "a program may close every descriptor",
		Request: api.RunRequest{Code: "import os\nos.closerange(3, 999)\nprint('on')\nraise SystemExit(4)"},
		Want:    want{Stdout: "on\n", ExitCode: 4},
	},
	{
		Name:    "long stdin is read to its end",
		Request: api.RunRequest{Code: "import sys\nlen(sys.stdin.read())", Stdin: strings.Repeat("é", 1<<20)},
		Want:    want{Result: "1048576"},
	},
	{
		Name:    "a chatty program's output is never held back",
		Request: api.RunRequest{Code: "import os\nfor _ in range(200): print(1, 2, end=''); os.write(1, b'.')\nprint('end', end='')\nos.kill(os.getpid(), 9)"},
		Want:    want{Stdout: strings.Repeat("1 2.", 200) + "end", ExitCode: 137},
	},
	{Name: "a formula", Request: api.RunRequest{Code: "import sympy\nsympy.sqrt(2)"}, Want: want{MIME: "text/latex"}},
}

var shellCases = []tiertest.Case{
	{
		Name: "a script's surroundings",
		Request: api.RunRequest{
			Language: api.Bash, Args: []string{"it's", "$(x)\n"}, Env: map[string]string{"A": "'; `b`"}, Stdin: "in",
			Code: "#!/bin/bash\nset -eu\ntrap 'echo bye' EXIT\nprintf '%s|' $0 $BASH_SOURCE $LINENO $PWD \"$@\" \"$(printenv A)\" $(cat /dev/stdin)",
		},
		Want: want{Stdout: "main.sh|main.sh|4|/workspace|it's|$(x)\n|'; `b`|in|bye\n"},
	},
	{Name: "a missing command", Request: shell("\nnope"), Want: want{ExitCode: 127, StderrHas: "main.sh: line 2: nope: command not found"}},
	{Name: "a syntax error", Request: shell("echo a\nif then"), Want: want{ExitCode: 2, Stdout: "a\n", StderrHas: "line 2: syntax error"}},
	{Name: "a closed pipe ends its writer quietly", Request: shell("yes | head -1"), Want: want{Stdout: "y\n"}},
}

var confinementCases = []tiertest.Case{
	{
		Name:    "a program holds no descriptor of the agent's, and can't signal it",
		Request: shell(`ls /proc/self/fd | xargs; { kill -0 1 || readlink /proc/1/fd/3 || touch /run/rung/x; } 2>/dev/null || echo refused`),
		Want:    want{Stdout: "0 1 2 3\nrefused\n"},
	},
	{
		Name: "clone makes no user namespace",
		Request: api.RunRequest{Code: `import ctypes, os
libc = ctypes.CDLL(None, use_errno=True)
clone = {'x86_64': 56, 'aarch64': 220}[os.uname().machine]
[(libc.syscall(*call), ctypes.get_errno()) for call in [(clone, 0x10000011, 0, 0, 0, 0), (435, 0, 0)]]`},
		Want: want{Result: "[(-1, 1), (-1, 38)]"},
	},
	{
		Name: "the folders above a read-only file stay, and take new files",
		Request: api.RunRequest{
			Language: api.Bash, Code: `{ mv a z || mv a/b a/z || chmod 666 a/b/key || chmod -t a/b || rm -f /mnt/data/a/b/key; } 2>/dev/null || echo >a/b/new; rm a/plain`,
			Files: []api.InputFile{{Path: "a/plain"}, {Path: "a/b/key", ReadOnly: true}},
		},
		Want: want{Files: map[string]string{"a/b/new": "\n"}},
	},
	{
		Name: "every writable place has a size",
		Request: api.RunRequest{
			Language: api.Bash, Limits: api.Limits{WorkspaceMB: 1},
			Code: `for dir in /tmp /dev/shm ~; do head -c 2M /dev/zero >$dir/x 2>/dev/null || echo full; done`,
		},
		Want: want{Stdout: "full\nfull\nfull\n"},
	},
}
