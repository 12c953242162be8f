package celltest_test

import "github.com/rung/rung/api"

var typed = api.RunRequest{Language: api.TypeScript}

var nodeSteps = []step{
	{code: "const rate = 2, {a, b: [c, ...d], e = 5} = {a: 1, b: [2, 3]}\nlet n\nclass Box { v = rate }\nfunction scale(x) { return helper(x) * rate }\nfunction helper(x) { return x }"},
	{code: "[a, c, d[0], e, n, new Box().v, scale(2)].join()", want: want{Result: "'1,2,3,5,,2,4'"}},
	{code: "let rate = 10; const helper = (x) => x + 1; class Box {}\nscale(2)", want: want{Result: "30"}},
	{code: "function helper() { return 7 }\nfor (var i = 0; i < 3; i++) { var last = i; let inner }"},
	{code: "[scale(), i, last, typeof inner].join()", want: want{Result: "'70,3,2,undefined'"}},
	{code: "import path, {sep} from 'node:path'\nconst fs = await import('fs'), URL = 'mine'"},
	{code: "path.join(URL, sep) + typeof globalThis.URL", want: want{Result: "'mine/function'"}},
	{code: "import os from 'os'\ninterface A {}\n\nfunction boom(n: number): A {\n  throw new RangeError('no')\n}", with: typed},
	{code: "os.EOL\nboom(1)", want: want{Exception: "RangeError", StderrHas: "at boom (/workspace/<cell 8>:5)\n    at /workspace/<cell 9>:2"}},
	{code: "const = 1", want: want{Exception: "SyntaxError"}},
	{code: "'use strict'\nundeclared = 1", want: want{Exception: "ReferenceError"}},
	{code: "setTimeout(() => { throw new TypeError('late') }); setTimeout(console.log, 1e6)", want: want{Exception: "TypeError"}},
	{code: "Promise.reject(new EvalError()); void 0", want: want{Exception: "EvalError"}},
	{code: "n = 8\ntry { process.exit(3) } finally { console.log('never') }", want: want{ExitCode: 3}},
	{code: "Promise.resolve().then(() => process.exit(0)).catch(() => process.exit(1))"},
	{
		code: "console.log(fs.readFileSync(0, 'utf8'), process.argv.slice(2), process.env.A, n)",
		with: api.RunRequest{Stdin: "a", Args: []string{"b"}, Env: map[string]string{"A": "c"}}, want: want{Stdout: "a [ 'b' ] c 8\n"},
	},
	{code: "for await (const line of require('readline').createInterface(process.stdin)) console.log(line)", with: api.RunRequest{Stdin: "1\n2"}, want: want{Stdout: "1\n2\n"}},
	{code: "process.stdin.on('data', console.log).on('end', () => console.log(process.env.A))", want: want{Stdout: "undefined\n"}},
	{code: "setTimeout(() => require('child_process').exec('sleep 0.2; echo late', (_, out) => console.log(out)), 100)", want: want{Stdout: "late\n\n"}},
	{code: "let ticks = 0; setInterval(() => ticks++, 20)\nconst server = require('http').createServer((_, r) => r.end('hi')).listen(8000, '127.0.0.1')\nconst elder = require('child_process').spawn('sleep', ['1000'])"},
	{code: "fetch('http://127.0.0.1:8000').then((r) => r.text()).then(console.log); void 0", want: want{Stdout: "hi\n"}},

	{code: "console.log('stop'); for (;;) n++", want: stopped},
	{code: "await null; console.log('stop'); for (;;) console.log(n)", want: want{Status: api.StatusCancelled, StdoutStart: "stop\n"}, with: api.RunRequest{Limits: api.Limits{OutputBytes: 64 << 20}}},
	{code: "setTimeout(() => { console.log('stop'); for (;;); })", want: stopped},
	{code: "console.log('stop'); for (;;) await null", want: stopped},
	{code: "console.log('stop'); for (;;) { await require('timers/promises').setTimeout(1); console.error(n) }", want: stopped},
	{code: "console.log('stop'); (function again() { setImmediate(again) })()", want: stopped},
	{code: "require('child_process').execSync('echo stop; exec sleep 1000', {stdio: 'inherit'})", want: stopped},
	{code: "console.log('stop'); for (;;) await fs.promises.stat('/')", want: stopped},
	{code: "new (require('worker_threads').Worker)('console.log(`stop`); setInterval(Date, 9)', {eval: true})", want: stopped},
	{code: "void fs.createWriteStream('', {fd: 1}).end('own')", want: want{Stdout: "own"}},
	{code: "console.log('heard'); void require('child_process').execSync('echo too', {stdio: 'inherit'})", want: want{Stdout: "heard\ntoo\n"}},
	{code: "process.stdout.end('a'); console.log('b')", want: want{Stdout: "ab\n"}},
	{code: "console.log('stop'); await new Promise(() => {})", want: stopped},
	{
		code: "const before = ticks\nwhile (ticks == before) await new Promise((r) => setTimeout(r, 5));\n[scale(), server.listening, elder.signalCode].join()",
		want: want{Result: "'70,true,'"},
	},

	{code: "void require('node:test')('passes', () => {})", want: want{StdoutStart: "TAP version"}},
	{code: "Promise.reject(new EvalError('why')); void 0", want: want{Exception: "EvalError", StderrHas: "EvalError: why"}},
}
