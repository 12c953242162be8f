package compat

import (
	"bytes"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/internal/strictjson"
)

// lenient takes half of a surrogate pair, which Python and JavaScript both write, as U+FFFD.
var lenient = jsontext.AllowInvalidUTF8(true)

// ReadJSON reads the body into v, whatever its content type says. Unknown
// fields are ignored, and an empty body leaves v as it is.
func ReadJSON(r *http.Request, v any) error {
	body, err := ReadBody(r)
	if err != nil || len(bytes.TrimSpace(body)) == 0 {
		return err
	}
	if crowded(body) {
		return api.Errorf(api.CodeTooLarge, "the body holds over %d values; send fewer", strictjson.MaxValues)
	}
	err = json.Unmarshal(body, v, lenient)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return Invalid("the body", "is broken JSON at byte %d: %.100v; build it with a JSON library", syntax.ByteOffset, syntax.Err)
	}
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok && wrong.JSONPointer != "" {
		return Invalid(string(wrong.JSONPointer[1:min(len(wrong.JSONPointer), 100)]), "has a value of the wrong type, or out of range; check it against the protocol")
	}
	if err != nil {
		return Invalid("the body", `must be a JSON object, {"field": …}`)
	}
	return nil
}

// crowded says whether a body has more values than are safe to hold.
func crowded(body []byte) bool {
	if bytes.Count(body, []byte(",")) < strictjson.MaxValues {
		return false
	}
	tokens := jsontext.NewDecoder(bytes.NewBuffer(body), lenient)
	// A value takes two tokens with its name, or with its closing bracket.
	for range 2 * strictjson.MaxValues {
		if _, err := tokens.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// Invalid refuses a field, by the name that the protocol has for it.
func Invalid(field, format string, args ...any) error {
	return api.Errorf(api.CodeInvalidRequest, "%s: "+format, append([]any{field}, args...)...)
}
