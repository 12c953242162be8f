package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os/exec"

	"github.com/rung/rung/api"
)

// codeNode does what Dify's wrapper does, around the function that a new code node starts with.
const codeNode = `def main(arg1: str, arg2: str):
    return {"result": arg1 + arg2}

import json
from base64 import b64decode

given = json.loads(b64decode('%s').decode('utf-8'))
returned = json.dumps(main(**given), indent=4)
print(f'''<<RESULT>>{returned}<<RESULT>>''')
`

func difyNode() program {
	n := serial.Add(1)
	inputs := base64.StdEncoding.EncodeToString(fmt.Appendf(nil, `{"arg1": "node ", "arg2": "%d"}`, n))
	return program{
		language: api.Python, code: fmt.Sprintf(codeNode, inputs),
		stdout: fmt.Sprintf("<<RESULT>>{\n    \"result\": \"node %d\"\n}<<RESULT>>\n", n),
	}
}

// adapter is a protocol that runs a program in one request.
type adapter struct {
	name, route string
	// body has a place for the code, as a JSON string.
	body string
}

var (
	dify     = adapter{"Dify", "/compat/dify/v1/sandbox/run", `{"language":"python3","code":%s,"preload":"","enable_network":true}`}
	oneShots = []adapter{
		dify,
		{"Piston", "/compat/piston/api/v2/execute", `{"language":"python","version":"*","files":[{"content":%s}]}`},
		{"SandboxFusion", "/compat/sandboxfusion/run_code", `{"language":"python","code":%s,"compile_timeout":10,"run_timeout":10}`},
	}
)

// through needs no check of the rung, on a server that has only Wasm.
func (s *server) through(a adapter, p program) error {
	code, err := json.Marshal(p.code)
	if err != nil {
		return err
	}
	return s.send(a.route, s.key, fmt.Appendf(nil, a.body, code), "", func(body []byte) error {
		if want := fmt.Appendf(nil, `"stdout":%q`, p.stdout); !bytes.Contains(body, want) {
			return fmt.Errorf("%s should give %s, and gave %.1000s", a.name, want, body)
		}
		return nil
	})
}

// adapters takes turns run by run, as the differences are small. The shortest program shows an adapter's cost best.
func (b *bench) adapters(ctx context.Context) error {
	s, err := b.serve(ctx, "wasm")
	if err != nil {
		return err
	}
	defer s.stop()
	var node, bare, direct samples
	var adapted []samples
	for round := range 1 + sized(b, 10, 2) {
		if round <= 1 {
			node, bare, direct, adapted = nil, nil, nil, make([]samples, len(oneShots)) // The first round only warms up.
		}
		err := cmp.Or(
			node.take(100, func() error { return s.through(dify, difyNode()) }),
			bare.take(10, func() error {
				p := difyNode()
				return expect(exec.CommandContext(ctx, b.python, "-I", "-c", p.code), p.stdout)
			}))
		for range 100 {
			err = cmp.Or(err, direct.take(1, s.summing(python, api.Wasm)))
			for i, a := range oneShots {
				err = cmp.Or(err, adapted[i].take(1, func() error { return s.through(a, sum(python)) }))
			}
		}
		if err != nil {
			return err
		}
	}
	node50, bare50, direct50 := node.percentile(50), bare.percentile(50), direct.percentile(50)
	b.report.add(row{"A Dify code node, p50", millis(node50), millis(bare50), "at most 1/4", 4*node50 <= bare50})
	for i, a := range oneShots {
		p50 := adapted[i].percentile(50)
		b.report.add(row{a.name + " against /run, p50", millis(p50), millis(direct50), "at most 1.2x", 5*p50 <= 6*direct50})
	}
	b.report.note("%d nodes and %d bare processes with the same wrapper; %d runs of print(1+1) by each route", len(node), len(bare), len(direct))
	return nil
}
