package strictjson_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/internal/strictjson"
)

const everyField = `{"language":"js","code":"é\u00e9\ud83d\ude00\n","stdin":"\u0000","args":["a",""],"env":{"A":"1","":""},
"files":[{"path":"a","content":"YQ==","encoding":"base64","read_only":true},{}],
"risk":{"author":"model","reach":"none","tenancy":"multi"},
"limits":{"timeout_ms":1,"memory_mb":-2,"output_bytes":3,"cpus":0.5,"processes":5,"workspace_mb":6,"queue_timeout_ms":7},
"network":{"allow":["h"]},"secrets":[],"packages":["p"],"image":"i","session":"s","user":"u"}`

// accepted maps a body to one that means the same to encoding/json.
var accepted = map[string]string{
	everyField: everyField,
	"\uFEFF \r\n{\r\n\t\"code\": \"x\"\r\n}\r\n":                                                  `{"code":"x"}`,
	`{"code":"x","stdin":null,"args":null,"env":null,"network":null,"limits":{"memory_mb":null}}`: `{"code":"x"}`,
	`{"code":"x","limits":{"timeout_ms":1e3,"memory_mb":5000.0,"processes":1.5E+1,"cpus":2}}`:     `{"code":"x","limits":{"timeout_ms":1000,"memory_mb":5000,"processes":15,"cpus":2}}`,
	`{"\u0063ode":"x","network":{}}`:                                                              `{"code":"x","network":{}}`,
}

var refused = map[string]string{
	``:                      `code: is required`,
	`{"stdin":"x"}`:         `code: is required`,
	`{"code":null}`:         `code: is required`,
	`null`:                  `must be a JSON object`,
	`[{"code":"x"}]`:        `must be a JSON object`,
	`code=print(1)`:         `it starts with "code=print(1"`,
	`'{code:1}'`:            `the shell's quoting`,
	`{"code":"x"} {}`:       `more follows the JSON object that ends at line 1, column 12`,
	`{"code":"x"}}`:         `more follows`,
	`{"code":"x"`:           `the body: the JSON is cut short`,
	`{"args":["a","b`:       `args[1]: the JSON is cut short`,
	`{"code":"x",}`:         `no comma before a closing bracket; remove the one at line 1, column 12`,
	`{"args":["a", ]}`:      `no comma before a closing bracket`,
	`{'code':'x'}`:          `broken JSON at line 1, column 2`,
	`{"code":nul}`:          `code: broken JSON`,
	`{"code":"a\qb"}`:       `code: broken JSON`,
	`{"code":NaN}`:          `code: broken JSON`,
	"{\n\"code\":\"é\nb\"}": `code: broken JSON at line 2, column 10: invalid character '\n'`,

	"{\"code\":\"caf\xe9 \"}":   `code: the byte 0xe9 at line 1, column 13 isn't UTF-8`,
	`{"stdin":"\ud83d and so"}`: `stdin: \ud83d at line 1, column 11 is half of a surrogate pair`,
	`{"stdin":"\ud83d"}`:        `half of a surrogate pair`,
	"\xff\xfe{\x00}\x00":        `UTF-16`,
	"\xfe\xff\x00{\x00}":        `UTF-16`,
	"{\x00}\x00":                `UTF-16`,
	"\x00{\x00}":                `UTF-16`,

	`{"code":"x","code":"y"}`:              `code: is given twice`,
	`{"code":null,"\u0063ode":"y"}`:        `code: is given twice`,
	`{"env":{"A/b":"1","A/b":"2"}}`:        `env."A/b": is given twice`,
	`{"files":[{"path":"a","path":"b"}]}`:  `files[0].path: is given twice`,
	`{"code":["x"]}`:                       `code: must be a string, not a list`,
	`{"args":"x"}`:                         `args: must be a list, not a string`,
	`{"args":["a",null]}`:                  `args[1]: must be a string, not null`,
	`{"env":{"N":1}}`:                      `env.N: must be a string, not a number`,
	`{"network":true}`:                     `network: must be an object, not true or false`,
	`{"files":[{},{"read_only":"yes"}]}`:   `files[1].read_only: must be true or false, not a string`,
	`{"limits":{"timeout_ms":"5"}}`:        `limits.timeout_ms: must be a number, not a string`,
	`{"limits":{"timeout_ms":1.5}}`:        `limits.timeout_ms: must be a whole number, not 1.5`,
	`{"limits":{"memory_mb":1e19}}`:        `limits.memory_mb: 1e19 is out of range`,
	`{"limits":{"cpus":1e999}}`:            `limits.cpus: 1e999 is out of range`,
	`{"args":` + strings.Repeat("[", 2000): `args[0]: must be a string, not a list`,

	`{"Code":"x"}`:                 `Code: unknown field; did you mean "code"?`,
	`{"cdoe":"x"}`:                 `did you mean "code"?`,
	`{"source_code":"x"}`:          `did you mean "code"?`,
	`{"lang":"x"}`:                 `did you mean "language"?`,
	`{"timeout":5}`:                `did you mean "limits.timeout_ms"?`,
	`{"limits":{"timeoutMs":5}}`:   `limits.timeoutMs: unknown field; did you mean "timeout_ms"?`,
	`{"files":[{"contents":"x"}]}`: `files[0].contents: unknown field; did you mean "content"?`,
	`{"files":[{"name":null}]}`:    `files[0].name: unknown field; the fields here are path, content, encoding, read_only`,
	`{"tier":"wasm"}`:              `tier: unknown field; the fields here are language, code,`,
	`{"\u001b[2J":1}`:              `"\x1b[2J": unknown field`,
}

func TestWhatIsAccepted(t *testing.T) {
	for body, plain := range accepted {
		var got, want api.RunRequest
		if err := json.Unmarshal([]byte(plain), &want); err != nil {
			t.Fatal(err)
		}
		if err := strictjson.Unmarshal([]byte(body), &got, "code"); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", body, got, err)
		}
	}
}

func TestWhatIsRefused(t *testing.T) {
	for body, words := range refused {
		err := strictjson.Unmarshal([]byte(body), new(api.RunRequest), "code")
		if api.CodeOf(err) != api.CodeInvalidRequest || !strings.Contains(err.Error(), words) {
			t.Errorf("%.60q: got %v, want %s", body, err, words)
		}
	}
}

func TestATimeNeedsItsZone(t *testing.T) {
	for text, ok := range map[string]bool{"2030-01-31T12:00:00.5+02:00": true, "2030-01-31T12:00:00": false, "2030-01-31": false} {
		var key api.KeyRequest
		err := strictjson.Unmarshal([]byte(`{"expires_at":"`+text+`"}`), &key)
		if ok != (err == nil) || ok != (key.ExpiresAt.UTC().Hour() == 10) {
			t.Errorf("%s: got %v, %v", text, key.ExpiresAt, err)
		}
	}
}

func TestValuesAreCounted(t *testing.T) {
	// The object and the list are two of them.
	for items, want := range map[int]api.Code{strictjson.MaxValues - 2: "", strictjson.MaxValues - 1: api.CodeTooLarge} {
		body := `{"args":[""` + strings.Repeat(`,""`, items-1) + `]}`
		if err := strictjson.Unmarshal([]byte(body), new(api.RunRequest)); api.CodeOf(err) != want {
			t.Errorf("%d items: %v", items, err)
		}
	}
}

// FuzzUnmarshal holds the parser to encoding/json: what both accept they read
// alike, and all that is refused gets a short, printable message.
func FuzzUnmarshal(f *testing.F) {
	for _, bodies := range []map[string]string{accepted, refused} {
		for body := range bodies {
			f.Add([]byte(body))
		}
	}
	f.Add([]byte(`{"name":"n","wasm":true,"quotas":{"sessions":1},"egress":{"allow":["h"]}}`))
	f.Add([]byte(`{"scopes":["s"],"defaults":{"network":{"allow":[]}},"expires_at":"2030-01-31T12:00:00Z"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		agrees[api.RunRequest](t, body)
		agrees[api.TenantRequest](t, body)
		agrees[api.KeyRequest](t, body)
	})
}

func agrees[T any](t *testing.T, body []byte) {
	var got, want T
	if err := strictjson.Unmarshal(body, &got); err != nil {
		text := err.Error()
		if api.CodeOf(err) == "" || len(text) > 2000 || !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' }) {
			t.Errorf("refused with %q", text)
		}
		return
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if len(bytes.TrimSpace(body)) > 0 && !json.Valid(body) {
		t.Fatal("accepted what isn't JSON")
	}
	if json.Unmarshal(body, &want) == nil && !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
