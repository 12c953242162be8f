package tiertest

import "github.com/rung/rung/api"

func javaScriptCases() []Case {
	return []Case{
		{
			Name: "console formats as Node does", Request: javaScript(`console.log({n: [3, 4], t: "y"}, new Set(["a"]), 7n, "%d")`),
			Want: Want{Stdout: "{ n: [ 3, 4 ], t: 'y' } Set(1) { 'a' } 7n %d\n"},
		},
		{Name: "Buffer", Request: javaScript(`console.log(Buffer.from("w7w=", "base64").toString())`), Want: Want{Stdout: "ü\n"}},
		{
			Name: "timers follow promises", Request: javaScript(`setTimeout(console.log, 2, "c"); queueMicrotask(() => console.log("b")); console.log("a")`),
			Want: Want{Stdout: "a\nb\nc\n"},
		},
		{
			Name: "top-level await", Request: javaScript("const n = await new Promise(r => setTimeout(r, 1, 5))\nconsole.log(n)"),
			Want: Want{Stdout: "5\n"},
		},
		{Name: "JavaScript's last expression", Request: javaScript("const n = 4;\n[n, n * 2]"), Want: Want{Result: "[ 4, 8 ]"}},
		{
			Name: "an unhandled rejection", Request: javaScript("async function f() {\n  throw new TypeError('no')\n}\nvoid f()"),
			Want: Want{Exception: "TypeError", StderrHas: "main.js:2"},
		},
		{
			Name: "stdin, arguments, environment and exit",
			Request: api.RunRequest{
				Language: api.JavaScript, Stdin: "in", Args: []string{"x y"}, Env: map[string]string{"A": "b"},
				Code: `console.log(require("fs").readFileSync(0, "utf8"), process.argv.slice(2), process.env.A); process.exit(4)`,
			},
			Want: Want{Stdout: "in [ 'x y' ] b\n", ExitCode: 4},
		},
		{
			Name: "TypeScript", Request: api.RunRequest{Language: api.TypeScript, Code: "enum E { A = 2 }\nconst n: number = E.A\nconsole.log(n)"},
			Want: Want{Stdout: "2\n"},
		},
		{
			Name: "a module of Node's", Linux: true, Request: javaScript(`console.log(require("zlib").gzipSync("a")[0])`),
			Want: Want{Stdout: "31\n"},
		},
	}
}
