package strictjson

import (
	"errors"
	"reflect"
	"strings"
)

// unquoting is a refusal that holds nothing of the body but the path of a known field.
type unquoting struct{ error }

func (e unquoting) Unwrap() error { return e.error }

// UnmarshalSecret is Unmarshal for a body that holds a secret, which may be
// anywhere in a malformed one: its errors quote none of it. v must hold no map.
func UnmarshalSecret(body []byte, v any, required ...string) error {
	err := Unmarshal(body, v, required...)
	if _, safe := errors.AsType[unquoting](err); safe || err == nil {
		return err
	}
	return invalid("the body must be one well-formed JSON object with no fields but %s, and times in RFC 3339; "+
		"it holds a secret, so the fault isn't quoted; build it with a JSON library or jq",
		strings.Join(fieldsOf(reflect.TypeOf(v).Elem()).names, ", "))
}
