package compat_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

func (c caller) execute(language, code string, more fields) answer {
	c.Helper()
	body := fields{"language": language, "version": "*", "files": []fields{{"content": code}}}
	maps.Copy(body, more)
	return c.call("POST /api/v2/piston/execute", body)
}

func piston(t *testing.T, server *servertest.Server) {
	key := server.Tenant(t, api.TenantRequest{Name: "piston"}, api.KeyRequest{Defaults: api.Defaults{Limits: api.Limits{OutputBytes: 1000}}})
	c := caller{t, server.URL + "/compat/piston", key}

	c.call("GET /api/v2/piston/runtimes", nil).is(200, nil)
	c.execute("python", "import sys; print(repr(sys.stdin.read()))", fields{"stdin": "a", "version": "3.10.0"}).on(api.Wasm).is(200, fields{"run.stdout": `'a\n'` + "\n"})
	c.execute("python", "print('a' * 2000)", nil).is(200, fields{"run.status": "OL", "run.code": 0.0})
	c.execute("python", "import sys\nwhile True: print('a' * 99, file=sys.stderr)", nil).is(200, fields{"run.status": "EL", "run.signal": "SIGKILL"})
	c.execute("python", "import time\nwhile time.process_time() < 0.02: pass", fields{"run_cpu_time": 0.001}).is(200, fields{"run.status": "TO"})
	for words, body := range map[part]fields{
		"language: is required": {"language": ""},
		"files: is required":    {"files": nil},
		"no Python 2":           {"version": "2.7.18"},
		"files[0]":              {"files": []fields{{"content": "xy", "encoding": "hex"}}},
		"files/0/content":       {"files": []fields{{"content": 1}}},
		"run_timeout":           {"run_timeout": 1e12},
		"run_memory_limit":      {"run_memory_limit": 1e15},
	} {
		c.execute("python", "1", body).is(400, fields{"message": words})
	}
	c.call("POST /api/v2/execute", `{"files": [`+strings.Repeat("{},", 200_000)+`{}]}`).is(413, fields{"message": part("values")})
	c.call("GET /api/v2/connect", nil).is(404, fields{"message": part("/api/v2/connect")})

	servertest.Node(t, "piston/client/client.js", "PISTON_URL="+c.base, "PISTON_KEY="+key, fmt.Sprint("PATIENCE_MS=", tiertest.Patience.Milliseconds()))
}
