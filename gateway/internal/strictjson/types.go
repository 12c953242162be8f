package strictjson

import (
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// kind is a JSON type, as a message names it.
type kind string

const (
	aString  kind = "a string"
	aNumber  kind = "a number"
	aBoolean kind = "true or false"
	aList    kind = "a list"
	anObject kind = "an object"
	null     kind = "null"
)

var timeType = reflect.TypeFor[time.Time]()

func kindOf(token jsontext.Token) kind {
	switch token.Kind() {
	case '"':
		return aString
	case '0':
		return aNumber
	case 't', 'f':
		return aBoolean
	case '[':
		return aList
	case '{':
		return anObject
	}
	return null
}

func wanted(t reflect.Type) kind {
	if t == timeType {
		return aString
	}
	switch t.Kind() {
	case reflect.String:
		return aString
	case reflect.Int64, reflect.Float64:
		return aNumber
	case reflect.Bool:
		return aBoolean
	case reflect.Slice:
		return aList
	case reflect.Struct, reflect.Map:
		return anObject
	}
	panic("strictjson can't fill a " + t.String())
}

var namesByType sync.Map

// fieldNames gives a struct's JSON names, by field index. Every field must have a tag.
func fieldNames(t reflect.Type) []string {
	if names, ok := namesByType.Load(t); ok {
		return names.([]string)
	}
	names := make([]string, t.NumField())
	for i := range names {
		names[i], _, _ = strings.Cut(t.Field(i).Tag.Get("json"), ",")
	}
	namesByType.Store(t, names)
	return names
}
