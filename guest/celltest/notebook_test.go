package celltest_test

// notebookSteps run in the interpreter that pythonSteps leave.
var notebookSteps = []step{
	{code: "6 * 7", want: want{Result: "42"}},
	{code: "name = 'a b'"},
	{code: "_ + 1", want: want{Result: "43"}},
	{
		code: "%matplotlib inline\n%config A.b = 1\n%load_ext autoreload\n%autoreload 2\nfor n in (1, 2):\n    !echo {n} $name \\\n  $USER {1,2} | awk '{print}'\n!exit 3\n_exit_code",
		want: want{Stdout: "1 a b sandbox 1 2\n2 a b sandbox 1 2\n", Result: "3"},
	},
	{code: "def f(word):\n    got = !echo \"it's\"; echo {word}\n    return got\nf('so')", want: want{Result: `["it's", 'so']`}},
	{code: "text = '''\n!a\n%b'''\nn = (7\n%n\n!= 0)\n!true\ntext, n", want: want{Result: `('\n!a\n%b', True)`}},
	{code: "!true \\\n x\n1 / 0", want: want{Exception: "ZeroDivisionError", StderrHas: "line 3, in <module>"}},
	{code: "!echo never\ndef (", want: want{Exception: "SyntaxError", StderrHas: "line 2"}},
	{code: "!echo never\n%timeit 1", want: want{Exception: "SyntaxError", StderrHas: "%timeit isn't supported here; a cell can use !command, %pip"}},
	{code: "%cd /tmp\n%env A_B=c d\n!echo $PWD $A_B\n%cd -q -\n%env A_B", want: want{Stdout: "/tmp\nenv: A_B=c d\n/tmp c d\n", Result: "'c d'"}},
	{code: "%time y = 2\n%time for n in (1, 2): y += n\n%time y * 2  # why", want: want{StdoutStart: "CPU time: ", Result: "10"}},
	{code: "\n%%time\nz = !echo 1\nz.s", want: want{StdoutStart: "CPU time: ", Result: "'1'"}},
	{code: "%%writefile noted.py\nv = '''\n!a'''", want: want{Stdout: "Writing noted.py\n", Files: map[string]string{"noted.py": "v = '''\n!a'''\n"}}},
	{code: "%%bash\nname=own; echo $name\nexit 2", want: want{Stdout: "own\n", Exception: "CalledProcessError"}},
	{code: "%pip --version", want: want{StdoutStart: "pip "}},
	{code: "!echo stop; exec sleep 1000", want: stopped},
}
