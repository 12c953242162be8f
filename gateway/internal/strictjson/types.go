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
	case reflect.Int, reflect.Int64, reflect.Float64:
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

// fields are a struct's, with those of the structs that it embeds. Every other field must have a tag.
type fields struct {
	names []string
	all   []reflect.StructField
}

var fieldsByType sync.Map

func fieldsOf(t reflect.Type) *fields {
	if known, ok := fieldsByType.Load(t); ok {
		return known.(*fields)
	}
	f := new(fields)
	for _, field := range reflect.VisibleFields(t) {
		if !field.Anonymous {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			f.names, f.all = append(f.names, name), append(f.all, field)
		}
	}
	fieldsByType.Store(t, f)
	return f
}
