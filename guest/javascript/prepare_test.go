package javascript_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/javascript"
)

func prepare(t testing.TB, language, code string) (header, imports, body string) {
	t.Helper()
	prepared, err := javascript.Prepare(t.Context(), language, []byte(code))
	if err != nil {
		t.Fatal(err)
	}
	parts := strings.SplitN(string(prepared), "\n", 3)
	return parts[0], parts[1], parts[2]
}

func TestTheLastExpressionIsFound(t *testing.T) {
	// ^ marks where it starts.
	for _, marked := range []string{
		"", "// nothing", "^1", "a; ^b;;", "a\n^b // c", "a /*\n*/ ^b", "^a\n.b\n(c)\n[d]\n`e`", "^a +\nb", "^a\nin b", "^new\nA",
		"let a = 1\r\n^a", "a++\n^b", "a\n++\nb", "^a === b", "^a <= b", "a = b", "a += b", "a >>= 1", "a, b", "^a => b",
		"if (a)\nb", "if (a) b\nelse\nc", "if (a) {} ^(b)", "for (;;) {}", "for await (a of b)\nc", "do\na\nwhile (b)", "a: b",
		"try { a; } catch (e) { b; }", "try {} catch {} ^[a]", "function f() { a; }", "function f()\n{}\n^f()", "class A\nextends B {} ^a",
		"async function f() {}", "^async () => {}", "const a = {}\n[b]", "const f = () => {}\n^f()", "let\na", "throw a", "{ a }",
		"^a.if\n(b)", "a.new\n^b", "^'a;\\\nb'", "^`a;\n${`${b};\nc`};\nd`", "^/[/;]'/.test(a)", "a / b; ^c / d", "if (a) /;'/.b; ^c",
		"{}\n^/;'/", "^await a", "^\"東\"", "const é = 1\n^é",
	} {
		_, _, got := prepare(t, api.JavaScript, strings.Replace(marked, "^", "", 1))
		if want := strings.Replace(marked, "^", "$rung.last=", 1); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestModuleSyntaxIsRewrittenInPlace(t *testing.T) {
	for _, c := range []struct{ code, imports, body string }{
		{`import "a"`, `await $rung_("a");`, ";"},
		{"import a, {\nb as c, as, as as as } from 'm'\n[1]", `const {default:a}=await $rung_('m');const { b : c , as , as : as }=await $rung_('m');`, "; $rung.last=[1]"},
		{`import * as a from "m" with { type: "json" };`, `const a=await $rung_("m",{with:{type:"json"}});`, "; ;"},
		{`export * as a from "m"; export { b }`, `await $rung_("m");`, "; ; ;"},
		{"export const a = 1", "", "; const a = 1"},
		{"export default async function f() {}", "", "; async function f() {}"},
		{"export default class extends A {}", "", ";0, class extends A {}"},
		{`let a = import("m"), b = import.meta, c = { import() {} }, d = c.import("m")`, "", `let a = $rung_("m"), b = $rung .meta, c = { import() {} }, d = c.import("m")`},
		{"import { a from 'm'", "", "import { a from 'm'"},
	} {
		_, imports, body := prepare(t, api.JavaScript, c.code)
		if imports != c.imports || strings.Join(strings.Fields(body), " ") != c.body || strings.Count(body, "\n") != strings.Count(c.code, "\n") {
			t.Errorf("%q: got %q, then %q", c.code, imports, body)
		}
	}
}

func FuzzLinesAreKept(f *testing.F) {
	for _, seed := range []string{"import a from 'b'\nexport default\n1", "`${", "'\\", "/*", "})]", "export {", "import(", "\xff#!", "export\ndefault 1", "import {'\n} from 'a'"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, code string) {
		if _, _, body := prepare(t, api.JavaScript, code); strings.Count(body, "\n") != strings.Count(code, "\n") {
			t.Errorf("got %q", body)
		}
	})
}

func TestTypeScriptThatBreaksTheCompilerIsASyntaxError(t *testing.T) {
	doubling := `enum E { a0 = "xxxxxxxxxxxxxxxx"`
	for i := range 40 {
		doubling += fmt.Sprintf(", a%d = a%d + a%d", i+1, i, i)
	}
	for name, code := range map[string]string{"stack": strings.Repeat("(", 1<<20), "memory": doubling + "}"} {
		if header, _, _ := prepare(t, api.TypeScript, code); !strings.Contains(header, "too much time or memory") {
			t.Errorf("%s: got %.200s", name, header)
		}
		if _, _, body := prepare(t, api.TypeScript, "let a: number = 1"); body != "let a = 1;\n" {
			t.Errorf("after %s: got %q", name, body)
		}
	}
}

func TestEmptyTypeScriptIsAnEmptyProgram(t *testing.T) {
	if header, _, body := prepare(t, api.TypeScript, ""); body != "" || strings.Contains(header, "error") {
		t.Errorf("got %s and %q", header, body)
	}
}

func TestCompilingEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := javascript.Prepare(ctx, api.TypeScript, bytes.Repeat([]byte("a;"), 1<<19)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
