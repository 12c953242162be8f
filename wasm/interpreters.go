package wasm

import (
	"github.com/rung/rung/wasm/cpython"
	"github.com/rung/rung/wasm/engine"
)

func interpreters() []engine.Interpreter {
	return []engine.Interpreter{cpython.New()}
}
