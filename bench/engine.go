package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/wasm"
	"github.com/rung/rung/wasm/cpython"
	"github.com/rung/rung/wasm/engine"
)

// pythonEngine is the CPython that serves on Wasm. Every server is held to it, so that none builds or changes engines while it is timed.
type pythonEngine struct {
	choice wasm.PythonEngine
	// source is the folder of its module and library.
	source, runtime string
}

// chooseEngine waits for the engine, and says which runtimes answer. It does so once.
func (b *bench) chooseEngine(ctx context.Context) error {
	if b.engine.runtime != "" {
		return nil
	}
	var choice wasm.PythonEngine
	if err := choice.UnmarshalText([]byte(cmp.Or(os.Getenv("RUNG_PYTHON_ENGINE"), string(wasm.Auto)))); err != nil {
		return fmt.Errorf("RUNG_PYTHON_ENGINE: %w", err)
	}
	chosen, err := b.installEngine(ctx, choice)
	if err != nil && choice == wasm.Auto && ctx.Err() == nil {
		b.report.note("The tuned Python engine can't be had: %v", err)
		chosen, err = b.installEngine(ctx, wasm.Stock)
	}
	if err != nil {
		return err
	}
	s, err := b.launch(ctx, "wasm", chosen.setting())
	if err != nil {
		return err
	}
	defer s.stop()
	py, pyErr := s.runtimeOf(python)
	js, jsErr := s.runtimeOf(javaScript)
	if err := errors.Join(pyErr, jsErr); err != nil {
		return err
	}
	if py != chosen.runtime {
		return fmt.Errorf("%s answered in place of %s; build -rung from this checkout", py, chosen.runtime)
	}
	b.report.note("On Wasm, %s (the %s engine) and %s answer.", py, chosen.choice, js)
	b.engine, b.chart.runtime = chosen, py+" on Wasm"
	return nil
}

func (b *bench) installEngine(ctx context.Context, choice wasm.PythonEngine) (pythonEngine, error) {
	dir, err := cachedir.Default()
	if err != nil {
		return pythonEngine{}, err
	}
	interpreter := cpython.Stock()
	if choice != wasm.Stock {
		choice, interpreter = wasm.Tuned, cpython.Tuned()
	}
	cache := engine.InCache(dir, interpreter)
	if !cache.Installed() {
		if err := cache.Source().Check(); err != nil {
			return pythonEngine{}, err
		}
		b.report.note("Waiting for the %s Python engine", choice)
	}
	source, err := cache.Install(ctx, func(step string) { b.report.note("  %s", step) })
	return pythonEngine{choice, source, cache.Runtime()}, err
}

func (e pythonEngine) setting() string { return "RUNG_PYTHON_ENGINE=" + string(e.choice) }

func (s *server) runtimeOf(l language) (string, error) {
	var reply api.RunReply
	p := sum(l)
	err := s.post(s.key, p, api.Wasm, func(body []byte) error { return errors.Join(p.check(body, api.Wasm), json.Unmarshal(body, &reply)) })
	return reply.Route.Runtime, err
}
