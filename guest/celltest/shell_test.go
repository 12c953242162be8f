package celltest_test

import "github.com/rung/rung/api"

var shellSteps = []step{
	{code: "mkdir -p a/b; cd a; cd b; v=1; declare -A map=([k]=2); greet() { echo hi $1; }\nsleep 1000 & elder=$!"},
	{code: "echo $PWD $OLDPWD $v ${map[k]} $0 $BASH_SOURCE; greet you", want: want{Stdout: "/workspace/a/b /workspace/a 1 2 main.sh main.sh\nhi you\n"}},
	{code: "\nmissing", want: want{ExitCode: 127, StderrHas: "main.sh: line 2: missing: command not found"}},
	{code: "if then", want: want{ExitCode: 2, StderrHas: "syntax error"}},
	{code: `read line; echo $line $1 $A $PWD`, with: api.RunRequest{Stdin: "a\nunread\n", Args: []string{"b"}, Env: map[string]string{"A": "c"}}, want: want{Stdout: "a b c /workspace/a/b\n"}},
	{code: "cat; echo $# $A", want: want{Stdout: "0\n"}},
	{code: "(exit 2); echo $?; f() { while :; do v=2; exit 3; done; }; f || echo never\necho never", want: want{ExitCode: 3, Stdout: "2\n"}},
	{code: "false; exit", want: want{ExitCode: 1}},
	{code: "break; echo never"},
	{code: "set -euo pipefail; trap 'echo bye $?' EXIT; f() { false || v=3; (exit 4); echo never; }; f; echo never", want: want{ExitCode: 4, Stdout: "bye 4\n"}},
	{code: "echo $v; false; echo never", want: want{ExitCode: 1, Stdout: "3\n"}},
	{code: "[ -e none ] && echo never", want: want{ExitCode: 1}},
	{code: "set -o posix"},
	{code: "set +eu -x; exit", want: want{StderrHas: "exit"}},
	{code: "set +x", want: want{StderrHas: "set +x"}},
	{code: "exec >/tmp/log 2>&-; echo logged"},
	{code: "cat /tmp/log; echo heard >&2", want: want{Stdout: "logged\n", StderrHas: "heard"}},
	{code: "kill $$; echo never", want: want{ExitCode: 143}},

	{code: "sh -c 'echo stop; exec sleep 1000'; echo never", want: want{Status: api.StatusCancelled, Stdout: "stop\n"}},
	{code: "f() { while :; do :; done; }; echo stop; while :; do f; done; echo never", want: want{Status: api.StatusCancelled, Stdout: "stop\n"}},
	{code: "echo stop; wait", want: stopped},
	{code: "echo stop; x=$(sleep 1000 | cat)", want: stopped},
	{code: `sh -c 'trap "" INT; echo stop; sleep 1000'`, want: stopped},
	{code: "trap : INT; echo stop; while :; do sleep 0.1; done", want: stopped},
	{code: `sh -c 'trap "" INT; echo stop; exec sleep 1000' & wait`, want: stopped},
	{code: "wait $!; echo $?", want: want{Status: api.StatusOK, Stdout: "137\n"}},
	{code: "[ $(jobs -p) = $elder ] && kill -0 $elder && echo $v $PWD", want: want{Stdout: "3 /workspace/a/b\n"}},

	{code: "export E=5; : ${none:?}; echo never", want: want{ExitCode: 127, StderrHas: "none: parameter null or not set"}},
	{code: "kill -0 $elder && echo $v ${map[k]} $PWD; printenv E; greet again; exit 6", want: want{ExitCode: 6, Stdout: "3 2 /workspace/a/b\n5\nhi again\n"}},
	{code: "set -u; echo $none", want: want{ExitCode: 127, StderrHas: "unbound variable"}},
	{code: "set +u; trap 'kill 0' EXIT; exit", want: want{Status: api.StatusOK}},
	{code: "echo $v", want: want{Status: api.StatusOK, Stdout: "3\n"}},
	{code: "exec true", lost: true},
	{code: "echo $v $PWD", want: want{Stdout: "/workspace\n"}},
}
