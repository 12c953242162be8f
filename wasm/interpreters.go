package wasm

import (
	"github.com/rung/rung/wasm/cpython"
	"github.com/rung/rung/wasm/engine"
	"github.com/rung/rung/wasm/quickjs"
)

func interpreters() []engine.Interpreter {
	return []engine.Interpreter{cpython.New(), quickjs.New()}
}
