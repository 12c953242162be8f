package main

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/rung/rung/api"
)

// pythonEngine is the CPython that serves on Wasm.
type pythonEngine struct{ runtime string }

// chooseEngine says which runtimes answer, once.
func (b *bench) chooseEngine(ctx context.Context) error {
	if b.engine.runtime != "" {
		return nil
	}
	s, err := b.launch(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	py, pyErr := s.runtimeOf(python)
	js, jsErr := s.runtimeOf(javaScript)
	if err := errors.Join(pyErr, jsErr); err != nil {
		return err
	}
	b.report.note("On Wasm, %s and %s answer.", py, js)
	b.engine.runtime, b.chart.runtime = py, py+" on Wasm"
	return nil
}

func (s *server) runtimeOf(l language) (string, error) {
	var reply api.RunReply
	p := sum(l)
	err := s.post(s.key, p, api.Wasm, func(body []byte) error { return errors.Join(p.check(body, api.Wasm), json.Unmarshal(body, &reply)) })
	return reply.Route.Runtime, err
}
