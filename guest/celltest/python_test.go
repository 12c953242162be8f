package celltest_test

import "github.com/rung/rung/api"

var pythonSteps = []step{
	{code: "import os, sys, subprocess, time\nx = 1\ndef half(n):\n    return n / 0"},
	{code: "x += 1\nx, __name__", want: want{Result: "(2, '__main__')"}},
	{code: "half(x)", want: want{Exception: "ZeroDivisionError", StderrHas: "File \"<cell 1>\", line 4, in half\n    return n / 0"}},
	{code: "def (", want: want{Exception: "SyntaxError"}},
	{code: "x = 3; exit(4)", want: want{ExitCode: 4}},
	{
		code: "print(input(), sys.argv[1:], os.environ['A'], os.environ['USER'], open('in').read())",
		with: api.RunRequest{
			Stdin: "a\nunread\n", Args: []string{"b"}, Env: map[string]string{"A": "c", "USER": "d"}, Files: []api.InputFile{{Path: "in", Content: "e"}},
		},
		want: want{Stdout: "a ['b'] c d e\n"},
	},
	{code: "sys.stdin.read(), sys.argv[1:], os.getenv('A'), os.getenv('USER'), x", want: want{Result: "('', [], None, 'sandbox', 3)"}},
	{code: "os.system('cat');", with: api.RunRequest{Stdin: "next"}, want: want{Stdout: "next"}},
	{code: "import asyncio\nqueue = asyncio.Queue()\ntask = asyncio.create_task(queue.get())\nawait asyncio.sleep(0)"},
	{code: "queue.put_nowait(5)\nawait task", want: want{Result: "5"}},
	{code: "import mine", want: want{Exception: "ModuleNotFoundError"}},
	{
		code: "import site\nfor path in ('mine.py', site.USER_SITE + '/yaml.py'): open(path, 'w').write('v = 6')",
		want: want{Files: map[string]string{"mine.py": "v = 6"}},
	},
	{code: "import mine, yaml\nmine.v + yaml.v", want: want{Result: "12"}},
	{code: "if child := os.fork(): os.waitpid(child, 0)\nelse: print('child')\nchild > 0", want: want{Stdout: "child\n", Result: "True"}},
	{code: "def double(n): return 2 * n"},
	{
		code: "import multiprocessing\nif __name__ == '__main__':\n  with multiprocessing.get_context('spawn').Pool(1) as p: print(p.map(double, [1]))",
		want: want{Stdout: "[2]\n"},
	},
	{code: "for i in range(3000): print(i % 10, end='')", want: want{StdoutStart: "0123456789"}},
	{code: "sys.stdout.close()"},
	{code: "with open(1, 'w') as out: out.write('own')\nos.close(2)", want: want{Stdout: "own"}},
	{code: "import io\nprint('heard')\nsys.stdout = sys.stderr = io.StringIO()\nhalf(1)", want: want{Stdout: "heard\n", Exception: "ZeroDivisionError"}},
	{code: "import signal\nsignal.alarm(1000);"},
	{code: "print(signal.alarm(0))", want: want{Stdout: "0\n"}},
	{code: "elder = subprocess.Popen(['sleep', '1000'])"},

	{code: "print('stop')\nwhile True: x += 1", want: want{Status: api.StatusCancelled, Stdout: "stop\n", StderrHas: "KeyboardInterrupt"}},
	{code: "os.system('echo stop; exec sleep 1000'); time.sleep(1000)", want: stopped},
	{code: "print('stop')\nawait asyncio.sleep(1000)", want: stopped},
	{code: "time.sleep(1000)", with: api.RunRequest{Limits: api.Limits{TimeoutMS: 50}}, want: want{Status: api.StatusTimeout}},
	{
		code: "while True: print('y' * 999)", with: api.RunRequest{Limits: api.Limits{OutputBytes: 1000}},
		want: want{Status: api.StatusOutputLimit, StdoutStart: "yyy", Truncated: true},
	},
	{code: "elder.poll(), half.__name__", want: want{Result: "(None, 'half')"}},

	// The shell writes between two cells, which another interpreter holds apart.
	{code: "os.mkfifo('/tmp/go'); os.mkfifo('/tmp/went')\nsubprocess.Popen('cat /tmp/go; seq 100000; : >/tmp/went', shell=True);"},
	{code: ": >/tmp/go; cat /tmp/went", aside: true},
	{code: "pass", want: want{StdoutStart: "[… "}},
	{code: "pass"},

	{code: "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\nprint('stop')\ntime.sleep(1000)", want: stopped, lost: true},
	{code: "import os\nopen('/tmp/pid', 'w').write(str(os.getpid()))\n'x' in dir()", want: want{Result: "False"}},
	// The agent removes the folder of this, the latest interpreter, once it knows of the death. The process goes sooner.
	{code: "own=$(ls -dv /run/rung/cells/* | tail -1); [ -d $own/ ] && kill -9 $(</tmp/pid) && while [ -e $own ]; do sleep 0.01; done", aside: true},
	{code: "'os' in dir()", want: want{Result: "False"}, lost: true},
	{code: "import os\nprint('last'); os._exit(7)", want: want{ExitCode: 7, Stdout: "last\n"}, lost: true},
	{code: "open('mine.py').read()", want: want{Result: "'v = 6'"}},
}
