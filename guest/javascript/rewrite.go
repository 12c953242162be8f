package javascript

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// What the rewritten code calls the runner by. cell/cell.js supplies these
// names. Each replacement is as long as what it replaces, so positions hold.
const (
	lastPrefix    = "$rung.last="
	dynamicImport = "$rung_" // import
	importMeta    = "$rung " // import, before .meta
)

// rewriter turns a script or a module into a function's body, in place.
// What it doesn't understand it leaves alone, for the engine to refuse.
type rewriter struct {
	tokens  []token
	code    []byte
	imports []byte
	module  bool
}

// rewrite returns a line that loads the imports, then the code.
func rewrite(source []byte, head *header) []byte {
	r := rewriter{code: bytes.Clone(source)}
	if bytes.HasPrefix(r.code, []byte("#!")) {
		copy(r.code, "//")
	}
	r.tokens = scan(string(r.code))
	for i, t := range r.tokens {
		switch {
		case t.is("import"):
			r.rewriteImport(i)
		case t.is("export") && t.depth == 0:
			r.rewriteExport(i)
		}
	}
	head.Module, head.Uses = r.module, moduleVariables(r.tokens)
	if i := lastExpression(r.tokens); i >= 0 {
		r.code = slices.Insert(r.code, int(r.tokens[i].at), []byte(lastPrefix)...)
	}
	return slices.Concat(r.imports, []byte("\n"), r.code)
}

func moduleVariables(tokens []token) (used []string) {
	all := []string{"exports", "require", "module", "__filename", "__dirname"}
	for _, t := range tokens {
		switch {
		case t.is("eval"):
			return all
		case t.kind == word && slices.Contains(all, t.text) && !slices.Contains(used, t.text):
			used = append(used, t.text)
		}
	}
	return used
}

func (r *rewriter) token(i int) token { return tokenAt(r.tokens, i) }

// replace writes text over the tokens from first to last, keeping the line breaks beyond it.
func (r *rewriter) replace(first, last int, text string) {
	span := r.code[r.tokens[first].at : int(r.tokens[last].at)+len(r.tokens[last].text)]
	for i := copy(span, text); i < len(span); i++ {
		if span[i] != '\n' {
			span[i] = ' '
		}
	}
}

func (r *rewriter) rewriteImport(i int) {
	switch next := r.token(i + 1); {
	case next.is("."):
		r.replace(i, i, importMeta)
	case next.is("("):
		if body := r.token(int(next.partner) + 1); !body.is("{") || body.newline { // Otherwise it is a method.
			r.replace(i, i, dynamicImport)
			r.tokens[i].text = dynamicImport
		}
	case r.tokens[i].depth == 0:
		if bindings, from, ok := r.importClause(i + 1); ok {
			r.hoist(i, from, bindings)
		}
	}
}

// importClause reads from after "import" to the module's name, and gives a
// destructuring pattern for each thing that is bound.
func (r *rewriter) importClause(i int) (patterns []string, from int, ok bool) {
	if r.isString(i) {
		return nil, i, true
	}
	for range 2 {
		switch t := r.token(i); {
		case t.kind == word:
			patterns, i = append(patterns, "{default:"+t.text+"}"), i+1
		case t.is("*") && r.token(i+1).is("as") && r.token(i+2).kind == word:
			patterns, i = append(patterns, r.token(i+2).text), i+3
		case t.is("{") && int(t.partner) > i:
			patterns, i = append(patterns, namedImports(r.tokens[i:t.partner+1])), int(t.partner)+1
		}
		if !r.token(i).is(",") {
			break
		}
		i++
	}
	return patterns, i + 1, len(patterns) > 0 && r.token(i).is("from") && r.isString(i+1)
}

// namedImports turns {a, b as c} into {a, b: c}.
func namedImports(tokens []token) string {
	parts, place := make([]string, len(tokens)), 0
	for i, t := range tokens {
		parts[i] = t.text
		if place++; t.is("{") || t.is(",") {
			place = 0
		} else if place == 2 && t.is("as") {
			parts[i] = ":"
		}
	}
	return strings.ReplaceAll(strings.Join(parts, " "), "\n", " ")
}

func (r *rewriter) isString(i int) bool {
	t := r.token(i)
	return t.kind == literal && (t.text[0] == '"' || t.text[0] == '\'') && !strings.Contains(t.text, "\n")
}

// hoist moves the statement that starts at first, and names its module at from, to the line of imports.
func (r *rewriter) hoist(first, from int, patterns []string) {
	last, options := from, ""
	if keyword, open := r.token(from+1), r.token(from+2); (keyword.is("with") || keyword.is("assert")) && open.is("{") && int(open.partner) > from {
		last, options = int(open.partner), `,{with:{type:"json"}}`
	}
	load := fmt.Sprintf("await %s(%s%s);", dynamicImport, r.tokens[from].text, options)
	if len(patterns) == 0 {
		r.imports = append(r.imports, load...)
	}
	for _, pattern := range patterns {
		r.imports = fmt.Appendf(r.imports, "const %s=%s", pattern, load)
	}
	r.remove(first, last)
}

// remove blanks a whole statement, and ends it for lastExpression.
func (r *rewriter) remove(first, last int) {
	r.replace(first, last, ";")
	r.tokens[last].kind, r.tokens[last].text = punctuator, ";"
	r.module = true
}

// rewriteExport drops the exporting, since nothing imports the program.
func (r *rewriter) rewriteExport(i int) {
	from := i + 3
	switch next := r.token(i + 1); {
	case next.is("default"):
		name := i + 2
		for r.token(name).is("async") || r.token(name).is("function") || r.token(name).is("class") || r.token(name).is("*") {
			name++
		}
		if declares(r.tokens, i) && r.token(name).kind == word && !r.token(name).is("extends") {
			r.replace(i, i+1, ";")
		} else {
			r.replace(i, i+1, ";0,")
		}
		r.module = true
		return
	case next.kind == word:
		r.replace(i, i, ";")
		r.module = true
		return
	case next.is("{") && int(next.partner) > i:
		if from = int(next.partner) + 2; !r.token(from - 1).is("from") {
			r.remove(i, int(next.partner))
		}
	case next.is("*") && r.token(i+2).is("as"):
		from = i + 5
	}
	if r.token(from-1).is("from") && r.isString(from) {
		r.hoist(i, from, nil)
	}
}
