package javascript

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestDeclarationsBecomeAssignments(t *testing.T) {
	for _, c := range []struct{ code, want, names string }{
		{"const a = f(1, 2), b = [x, y]", "0, a = f(1, 2), b = [x, y]", "a b"},
		{"let a, b\n[c] = d", "0, a=void 0, b=void 0;\n[c] = d", "a b"},
		{"const a = 1\nb, c", "0, a = 1\nb, c", "a"},
		{"const {k: [, a = z], [key]: b, ...c} = o", "0, {k: [, a = z], [key]: b, ...c} = o", "c b a"},
		{"const a = `${x}, ${y}`, b = 1", "0, a = `${x}, ${y}`, b = 1", "a b"},
		{"for (var k in o) { var a; let b }", "for ( k in o) { 0, a; let b }", "k a"},
		{"for (var {a} = o, i = 0;;) f(() => { var b })", "for (0, {a} = o, i = 0;;) f(() => { var b })", "a i"},
		{"class A extends f({}) {}\n(x)", "A=class A extends f({}) {};\n(x)", "A"},
		{"async function* f() { var a }\nx = function g() {}", "async function* f() { var a }\nx = function g() {}", "f"},
		{"let = {const: o.var}", "let = {const: o.var}", ""},
	} {
		var head header
		got := string(persist([]byte(c.code), &head))
		if names := strings.Join(append(head.Variables, head.Functions...), " "); got != c.want || names != c.names {
			t.Errorf("%q gave %q, declaring %q", c.code, got, names)
		}
	}
}

func TestNonsenseKeepsItsLines(t *testing.T) {
	words := strings.Fields("var let const class function async for if a = , ; : ... ( ) [ ] { } `${ ` '")
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var code string
		for range random.IntN(12) {
			code += words[random.IntN(len(words))] + []string{" ", "\n"}[random.IntN(2)]
		}
		if got := string(persist([]byte(code), &header{})); strings.Count(got, "\n") != strings.Count(code, "\n") {
			t.Fatalf("%q gave %q", code, got)
		}
	}
}
