package javascript

import (
	"cmp"
	"slices"
)

// persister turns a cell's top-level declarations into assignments, to
// variables that the runner declares once for the whole session. So a name can
// be declared again, and functions from earlier cells see its latest value.
type persister struct {
	tokens []token
	head   *header
	edits  []edit
	// read is how far the last declaration reached. Going over no token twice keeps nonsense cheap.
	read int
}

// edit puts text in place of the size bytes that start at at.
type edit struct {
	at, size int
	text     string
}

// persist takes what rewrite gave.
func persist(body []byte, head *header) []byte {
	p := persister{tokens: scan(string(body)), head: head}
	first := p.token(0).text
	head.Strict = first == `"use strict"` || first == `'use strict'`
	// blocks holds the depth inside each bracket whose `var` belongs to the cell itself.
	blocks := []int32{0}
	for i, t := range p.tokens {
		for len(blocks) > 1 && t.depth < blocks[len(blocks)-1] {
			blocks = blocks[:len(blocks)-1]
		}
		switch {
		case i < p.read || t.depth != blocks[len(blocks)-1]:
		case t.is("var") || t.depth == 0 && (t.is("let") || t.is("const")):
			p.variables(i)
		case t.depth == 0 && (t.is("function") || t.is("class")):
			p.definition(i)
		case p.opensBlock(i):
			blocks = append(blocks, t.depth+1)
		}
	}
	slices.SortStableFunc(p.edits, func(a, b edit) int { return cmp.Compare(a.at, b.at) })
	var out []byte
	done := 0
	for _, e := range p.edits {
		out = append(append(out, body[done:max(e.at, done)]...), e.text...)
		done = max(e.at+e.size, done)
	}
	return append(out, body[done:]...)
}

func (p *persister) token(i int) token { return tokenAt(p.tokens, i) }

func (p *persister) after(i int, text string) {
	if i < len(p.tokens) {
		p.edits = append(p.edits, edit{at: int(p.tokens[i].at) + len(p.tokens[i].text), text: text})
	}
}

func (p *persister) opensBlock(i int) bool {
	t, lead := p.tokens[i], p.token(i-1)
	if t.is("(") {
		return int(t.partner) > i && p.token(int(t.partner)).control
	}
	return t.is("{") && (lead.control || lead.text == "" || lead.is(";") ||
		lead.is("else") || lead.is("try") || lead.is("catch") || lead.is("finally") || lead.is("do"))
}

// variables rewrites `const a = 1, {b} = c` as `0, a = 1, {b} = c`, where the comma keeps a brace from opening a block.
func (p *persister) variables(keyword int) {
	t := p.tokens[keyword]
	if next := p.token(keyword + 1); next.kind != word && !next.is("{") && !next.is("[") || next.is("in") || next.is("instanceof") {
		return
	}
	inLoop, lead := p.token(keyword-1).is("("), "0,"
	if inLoop && !p.token(p.patternEnd(keyword+1)+1).is("=") {
		lead = ""
	}
	p.edits = append(p.edits, edit{int(t.at), len(t.text), lead})
	for i := keyword + 1; i < len(p.tokens); i++ {
		p.bind(i)
		end := p.patternEnd(i)
		if next := p.token(end + 1); !next.is("=") && !inLoop {
			if t.is("let") {
				p.after(end, "=void 0")
			}
			if !next.is(",") && !next.is(";") {
				p.after(end, ";") // A bracket on the next line would carry on an expression.
				return
			}
		}
		for i = end + 1; i < len(p.tokens) && (p.tokens[i].depth > t.depth || !p.tokens[i].is(",")); i++ {
			if p.read = i; p.endsStatement(keyword, i) {
				return
			}
		}
	}
}

func (p *persister) endsStatement(start, i int) bool {
	t, depth := p.tokens[i], p.tokens[start].depth
	if t.depth != depth {
		return t.depth < depth
	}
	closes := t.text[0] == ')' || t.text[0] == ']' || t.text[0] == '}'
	return t.is(";") || !closes && startsStatement(p.tokens, start, i)
}

// patternEnd gives the last token of the name or the brackets at i.
func (p *persister) patternEnd(i int) int { return max(i, int(p.token(i).partner)) }

// bind records the names in the pattern at start. Patterns may nest deeper than a stack should.
func (p *persister) bind(start int) {
	for pending := []int{start}; len(pending) > 0; {
		open := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		t := p.token(open)
		if t.kind == word {
			p.head.Variables = append(p.head.Variables, t.text)
		}
		for i := open + 1; i < int(t.partner) && (t.is("{") || t.is("[")); i++ {
			key := p.patternEnd(i)
			switch {
			case p.tokens[i].is("..."):
				pending = append(pending, i+1)
			case t.is("{") && p.token(key+1).is(":"):
				pending = append(pending, key+2)
			default:
				pending = append(pending, i)
			}
			for i < int(t.partner) && !p.tokens[i].is(",") {
				i = p.patternEnd(i) + 1
			}
		}
	}
}

// definition records a function, which stays as it is to be hoisted, and rewrites `class A {}` as `A=class A {};`.
func (p *persister) definition(keyword int) {
	start, name := keyword, keyword+1
	if p.token(start - 1).is("async") {
		start--
	}
	if p.token(name).is("*") {
		name++
	}
	lead := p.token(start - 1)
	isStatement := start == 0 || lead.is(";") || lead.is("}") || p.tokens[start].newline && lead.endsValue()
	switch {
	case !isStatement || p.token(name).kind != word || p.token(name).is("extends"):
	case p.tokens[keyword].is("function"):
		p.head.Functions = append(p.head.Functions, p.tokens[name].text)
	default:
		body := name
		for body < len(p.tokens) && !p.tokens[body].is("{") {
			body = p.patternEnd(body) + 1
		}
		p.read = body
		p.bind(name)
		p.edits = append(p.edits, edit{at: int(p.tokens[keyword].at), text: p.tokens[name].text + "="})
		p.after(p.patternEnd(body), ";")
	}
}
