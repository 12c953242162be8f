package quickjs_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
	"github.com/rung/rung/wasm/wasmtest"
)

func javaScript(code string, files ...api.InputFile) api.RunRequest {
	return api.RunRequest{Language: api.JavaScript, Code: code, Files: files}
}

func TestWhatOnlyNodeHasIsANeedEvenIfCaught(t *testing.T) {
	tier := wasmtest.New(t)
	for code, want := range map[string]string{
		`require("cry" + "pto")`:                                    "the module crypto",
		`import("node:zlib").catch(() => {})`:                       "the module node:zlib",
		`eval("import('fs')").catch(() => {})`:                      "module loader",
		`require("./absent")`:                                       "the module ./absent",
		`typeof fetch`:                                              "fetch",
		`globalThis.Intl`:                                           "Intl",
		`new URL("a:b")`:                                            "URL",
		`typeof WebAssembly`:                                        "WebAssembly",
		`require("fs").createReadStream`:                            "fs.createReadStream",
		`"cpus" in require("os")`:                                   "os.cpus",
		`process.version`:                                           "process.version",
		`require.resolve`:                                           "require.resolve",
		`console.trace()`:                                           "console.trace",
		`console.log(process.stdout)`:                               "process.stdout, to print it",
		`console.log(new Map().keys())`:                             "Map Iterator",
		`require("fs").existsSync("/etc/hosts")`:                    "/etc/hosts",
		`require("assert").deepStrictEqual([1], [2])`:               "failed assertion",
		`require("util").inspect(1, {colors: true})`:                "util.inspect",
		`(1.5).toLocaleString()`:                                    "Intl",
		`"é".localeCompare("f")`:                                    "Intl",
		`new Date().toLocaleDateString()`:                           "toLocaleDateString",
		`process.env.TZ = "Asia/Tokyo"`:                             "time zones",
		`/(a)/.test("a"); RegExp.$1`:                                "RegExp.$1",
		`Error.prepareStackTrace = () => 1`:                         "prepareStackTrace",
		`1n << 2000000n`:                                            "BigInt is too large",
		`Math.max(...Array(70000).fill(1))`:                         "too many arguments",
		`(function f() { f() })()`:                                  "trapped",
		`JSON.parse("[".repeat(1e6))`:                               "trapped",
		`Function.prototype.apply = null; process.on("exit", Date)`: "exit listener",
	} {
		_, err := tiertest.Try(t.Context(), tier, javaScript("try { "+code+" } catch {}"))
		if need, ok := errors.AsType[*tiers.NeedError](err); !ok || !strings.Contains(need.Need, want) {
			t.Errorf("%s: got %v, want a need of %q", code, err, want)
		}
	}
	zoned := javaScript("new Date().getHours()")
	zoned.Env = map[string]string{"TZ": "Asia/Tokyo"}
	if _, err := tiertest.Try(t.Context(), tier, zoned); err == nil || !strings.Contains(err.Error(), "time zones") {
		t.Errorf("with TZ set: got %v, want a need", err)
	}
}

// A member that is neither offered nor a need would be a silent difference.
func TestEveryMemberOfNodesIsOfferedOrANeed(t *testing.T) {
	needNode(t)
	const objects = `[globalThis, Buffer, Buffer.prototype, require("events"), require("events").prototype, require("util").inspect,
		...[Object, Array, String, Number, BigInt, Symbol, Date, RegExp, Promise, Map, Set, Error, ArrayBuffer].flatMap((c) => [c, c.prototype]), Math, Reflect]`
	names := onPlainNode(t, javaScript("console.log(JSON.stringify("+objects+".map(Object.getOwnPropertyNames)))")).Stdout
	check := "const names = " + names + ";console.log(" + objects + ".flatMap((object, i) => names[i].filter((name) => !(name in object))))"
	tiertest.Case{Want: tiertest.Want{Stdout: "[]\n"}}.Check(t, tiertest.Run(t, wasmtest.New(t), javaScript(check)))
}

func TestWasmRuns(t *testing.T) {
	tier := wasmtest.New(t)
	for _, c := range []tiertest.Case{
		{
			Name: "the workspace's own modules",
			Request: javaScript(`console.log(require("./lib"), require("./lib/index.js") === require("./lib"))`,
				api.InputFile{Path: "lib/index.js", Content: `exports.n = require("../n").n; exports.main = require.main === module; exports.at = __dirname`},
				api.InputFile{Path: "n.json", Content: `{"n": 4}`}),
			Want: tiertest.Want{Stdout: "{ n: 4, main: false, at: '/workspace/lib' } true\n"},
		},
		{
			Name:    "a module's own line numbers",
			Request: javaScript(`require("./a")`, api.InputFile{Path: "a.js", Content: "\nthrow new URIError('a')"}),
			Want:    tiertest.Want{Exception: "URIError", StderrHas: "at /workspace/a.js:2\n    at /workspace/main.js:1\n"},
		},
		{
			Name:    "files that are kept at an exit",
			Request: javaScript(`require("fs").writeFileSync("/mnt/data/out", "é"); process.exit()`),
			Want:    tiertest.Want{Files: map[string]string{"out": "é"}},
		},
		{
			Name:    "a read-only file",
			Request: javaScript(`require("fs").writeFileSync("in", "x")`, api.InputFile{Path: "in", ReadOnly: true}),
			Want:    tiertest.Want{Exception: "Error", StderrHas: "EACCES"},
		},
		{
			Name: "a syntax error, before anything runs", Request: javaScript("console.log(1)\n\nlet let"),
			Want: tiertest.Want{Exception: "SyntaxError", StderrHas: "main.js:3\n"},
		},
		{
			Name: "deep recursion", Request: javaScript("const depth = (n) => (n ? 1 + depth(n - 1) : 0); depth(5000)"),
			Want: tiertest.Want{Result: "5000"},
		},
		{
			Name: "a value that can't be shown", Request: javaScript("throw { get [Symbol.toStringTag]() { throw 1 } }"),
			Want: tiertest.Want{Exception: "Error", StderrHas: "can't be shown"},
		},
		{
			Name: "many handled rejections", Request: javaScript("for (let i = 0; i < 20000; i++) await Promise.reject(i).catch(() => {})\n1"),
			Want: tiertest.Want{Result: "1"},
		},
	} {
		t.Run(c.Name, func(t *testing.T) { c.Check(t, tiertest.Run(t, tier, c.Request)) })
	}
}

func TestCodeThatClosesItsWrapperCannotReenterTheEngine(t *testing.T) {
	module := api.InputFile{Path: "a.js", Content: `}), process.mainModule.load("./b"), (function () {`}
	request := javaScript(`module.load = require; require("./a")`, module, api.InputFile{Path: "b.js"})
	if _, err := tiertest.Try(t.Context(), wasmtest.New(t), request); err == nil || !strings.Contains(err.Error(), "re-entered") {
		t.Errorf("got %v, want a need", err)
	}
}

func TestAnExitLeavesNothingForTheNextRun(t *testing.T) {
	tier := wasmtest.New(t)
	seen := map[string]bool{}
	for range 20 {
		got := tiertest.Run(t, tier, javaScript(`console.log(globalThis.mark, Math.random())
			globalThis.mark = 1; Promise.reject(1); setTimeout(console.log, 1, "late"); queueMicrotask(() => process.exit(3))`))
		if got.ExitCode != 3 || !strings.HasPrefix(got.Stdout, "undefined ") || got.Stderr != "" || seen[got.Stdout] {
			t.Fatalf("got %+v", got)
		}
		seen[got.Stdout] = true
	}
}
