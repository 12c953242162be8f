// Package javascript turns JavaScript and TypeScript into the one form that
// QuickJS and Node both run, and holds the prelude that makes QuickJS act as Node.
package javascript

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/rung/rung/api"
)

// header is the first line of a prepared program. cell/cell.js reads it.
type header struct {
	File string `json:"file"`
	// Module is true if the code had import or export statements.
	Module bool `json:"module,omitempty"`
	// Uses lists those of Node's module variables that the code may refer to.
	// Each costs QuickJS about as much to declare as a short program does to run.
	Uses []string `json:"uses,omitempty"`
	// Map is the "mappings" of a source map from the code to the user's text.
	Map string `json:"map,omitempty"`
	// Error, if set, is reported instead of running anything.
	Error *syntaxError `json:"error,omitempty"`

	// A cell assigns to Variables and declares Functions. Strict is true if it starts with "use strict".
	Variables []string `json:"variables,omitempty"`
	Functions []string `json:"functions,omitempty"`
	Strict    bool     `json:"strict,omitempty"`
}

type syntaxError struct {
	Message string `json:"message"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
}

// Prepare makes what a runner takes in place of a program's code: a line of
// JSON, a line that loads the imports, then the body of a function.
//
// Faults in the code aren't errors here: they come out of the run, as its own
// SyntaxError. An error means that ctx ended, or that the host is at fault.
//
// TypeScript is compiled in a child process, so call this in the server and not
// in a confined worker, and while holding a sandbox, which bounds the children.
func Prepare(ctx context.Context, language string, code []byte) ([]byte, error) {
	return prepare(ctx, language, source{Code: code})
}

// PrepareCell is Prepare for a session's cell, whose top-level declarations outlive it.
func PrepareCell(ctx context.Context, language string, code []byte) ([]byte, error) {
	return prepare(ctx, language, source{Code: code, Cell: true})
}

// source is a program's text.
type source struct {
	Code []byte
	Cell bool
}

func prepare(ctx context.Context, language string, in source) ([]byte, error) {
	code := in.Code
	head := header{File: "main.js"}
	switch language {
	case api.JavaScript:
	case api.TypeScript:
		out, err := compile(ctx, in)
		if err != nil {
			return nil, fmt.Errorf("compiling TypeScript: %w", err)
		}
		head.File, head.Map, head.Error, code = "main.ts", out.Map, out.Error, out.Code
	default:
		return nil, fmt.Errorf("%q is neither JavaScript nor TypeScript", language)
	}
	body := rewrite(code, &head)
	if in.Cell {
		body = persist(body, &head)
	}
	line, err := json.Marshal(head)
	return append(append(line, '\n'), body...), err
}
