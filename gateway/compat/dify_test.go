package compat_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

// These do as Dify's transformers do: each takes a node's own text, and its inputs as JSON in base64.
const (
	pythonNode = `%s

import json
from base64 import b64decode

given = json.loads(b64decode('%s').decode('utf-8'))
returned = json.dumps(main(**given), indent=4)
print(f'''<<RESULT>>{returned}<<RESULT>>''')
`
	javaScriptNode = `%s

var given = JSON.parse(Buffer.from('%s', 'base64').toString('utf-8'))
var returned = JSON.stringify(main(given))
console.log(` + "`<<RESULT>>${returned}<<RESULT>>`)\n"
	templateNode = `import jinja2
import json
from base64 import b64decode

def main(**given):
    return jinja2.Template(b64decode('%s').decode('utf-8')).render(**given)

rendered = main(**json.loads(b64decode('%s').decode('utf-8')))
print(f'''<<RESULT>>{rendered}<<RESULT>>''')
`
)

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func wrap(wrapper, own string, inputs fields) string {
	return fmt.Sprintf(wrapper, own, inBase64(string(must(json.Marshal(inputs)))))
}

func (c caller) node(language, code string) answer {
	c.Helper()
	return c.call("POST /v1/sandbox/run", fields{"language": language, "code": code, "preload": "import jinja2", "enable_network": true})
}

// marked is what Dify takes for a node's result.
func (a answer) marked() string {
	a.t.Helper()
	parts := strings.Split(a.is(200, fields{"code": 0.0, "data.error": ""}).text("data.stdout"), "<<RESULT>>")
	if len(parts) != 3 {
		a.t.Fatalf("no result in %.500s", a.body)
	}
	return parts[1]
}

func dify(t *testing.T, server *servertest.Server) {
	// The host is only ever named. No program calls it.
	hosts := []string{"api.example.com"}
	tenant := api.TenantRequest{Name: "dify", Egress: &api.Egress{Allow: hosts}}
	c := caller{t, server.URL + "/compat/dify/", server.Tenant(t, tenant, api.KeyRequest{})}
	with := func(key api.KeyRequest) caller { return caller{t, c.base, server.Key(t, tenant.Name, key)} }

	const unicode = "naïve 表格 😀 '''\"\\\n\u2028"
	// The large one is far more than a program may be.
	for _, text := range []string{unicode, strings.Repeat(unicode, 40_000)} {
		inputs := fields{"text": text, "items": []any{1.5, nil, true}}
		for language, code := range map[string]string{
			"python3": wrap(pythonNode, "import sys\ndef main(text, items):\n    print('note', file=sys.stderr)\n    return {'text': text, 'items': items}", inputs),
			"nodejs":  wrap(javaScriptNode, "function main({text, items}) {\n  console.error('note')\n  return {text, items}\n}", inputs),
		} {
			var got fields
			result := c.node(language, code).on(api.Wasm).is(200, fields{"data.stderr": "note\n"}).marked()
			if err := json.Unmarshal([]byte(result), &got); err != nil || !reflect.DeepEqual(got, inputs) {
				t.Errorf("%s returned %.200s (%v)", language, result, err)
			}
		}
		template := wrap(templateNode, inBase64("«{{ text }}» {% for i in items %}{{ i }};{% endfor %}"), inputs)
		if got := c.node("python3", template).on(api.GVisor).marked(); got != "«"+text+"» 1.5;None;True;" {
			t.Errorf("the template gave %.200q", got)
		}
	}

	c.node("python3", wrap(pythonNode, "def main():\n    return 1 / 0", fields{})).
		is(200, fields{"code": 0.0, "data.exit_code": 1.0, "data.error": part("ZeroDivisionError")})
	c.node("nodejs", "process.exit(3)").is(200, fields{"data.error": "error: exit code 3"})
	c.node("ruby", "1").is(200, fields{"code": -400.0, "data": nil, "message": part(`"javascript" "python"`)})
	c.call("GET /v1/sandbox/dependencies", nil).is(404, fields{"message": part("/v1/sandbox/dependencies")})
	caller{t, c.base, ""}.call("GET /health", nil).is(200, nil)

	with(api.KeyRequest{Defaults: api.Defaults{Limits: api.Limits{TimeoutMS: 20}}}).
		node("python3", "while True: pass").is(200, fields{"data.error": part("error: timeout")})
	terse := with(api.KeyRequest{Defaults: api.Defaults{Limits: api.Limits{OutputBytes: 1000}}})
	terse.node("python3", wrap(pythonNode, "def main():\n    return {'a': 'a' * 2000}", fields{})).is(200, fields{"data.error": part("output_bytes")})
	terse.node("python3", wrap(pythonNode, "import sys\ndef main():\n    sys.stderr.write('a' * 2000)\n    return {}", fields{})).marked()

	wired := with(api.KeyRequest{Scopes: []string{api.ScopeNetwork}, Defaults: api.Defaults{Network: &api.Network{Allow: hosts}}})
	for _, run := range []struct {
		by      caller
		enabled bool
		risk    string
	}{{c, true, "30"}, {wired, true, "40"}, {wired, false, "30"}} {
		a := run.by.call("POST /v1/sandbox/run", fields{"language": "python3", "code": "1", "enable_network": run.enabled})
		if got := a.is(200, fields{"code": 0.0}).header.Get(api.HeaderRisk); got != run.risk {
			t.Errorf("enable_network: %v gave a risk of %s, not %s", run.enabled, got, run.risk)
		}
	}
}
