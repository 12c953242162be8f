// Package strictjson reads a request's body into a struct. What it refuses,
// it refuses by the field's path and in words meant for the sender.
package strictjson

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rung/rung/api"
)

// MaxValues bounds the values in a body, since an empty one takes three bytes
// to send and dozens to hold.
const MaxValues = 100_000

// maxWhole is where floats stop telling whole numbers apart.
const maxWhole = 1 << 53

// decoder walks the type and not the input, so no input nests deeper than the type does.
type decoder struct {
	tokens jsontext.Decoder
	source bytes.Buffer
	// values counts up to most.
	values, most int
	path         path
	// missing holds the required fields that haven't been seen.
	missing []string
}

// Large is a target for Unmarshal that may hold more than MaxValues, though in no one list.
type Large struct {
	// Into points to the struct.
	Into      any
	MaxValues int
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Unmarshal reads one JSON object into the struct that v points to. An empty
// body is an empty object, and a field that is null is left out. The
// required top-level fields must be there. Errors are *api.Error.
func Unmarshal(body []byte, v any, required ...string) error {
	if err := checkEncoding(body); err != nil {
		return err
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))

	d := decoders.Get().(*decoder)
	defer func() {
		d.load(nil)
		decoders.Put(d)
	}()
	d.load(body)
	if large, ok := v.(Large); ok {
		v, d.most = large.Into, large.MaxValues
	}
	d.missing = append(d.missing[:0], required...)
	if len(bytes.Trim(body, " \t\r\n")) > 0 {
		if err := d.document(body, reflect.ValueOf(v).Elem()); err != nil {
			return err
		}
	}
	if len(d.missing) > 0 {
		return unquoting{invalid(`%s: is required; send a JSON object such as {"%[1]s": "…"}`, d.missing[0])}
	}
	return nil
}

func (d *decoder) load(body []byte) {
	clear(d.path[:cap(d.path)])
	d.source, d.values, d.most, d.path = *bytes.NewBuffer(body), 0, MaxValues, d.path[:0]
	d.tokens.Reset(&d.source)
}

func (d *decoder) document(body []byte, v reflect.Value) error {
	if first := bytes.TrimLeft(body, " \t\r\n"); first[0] != '{' {
		return invalid(`the body must be a JSON object, {"field": …}, but it starts with %.12q; check the shell's quoting, and that it isn't a form`, first)
	}
	if err := d.value(v); err != nil {
		return d.explain(body, err)
	}
	end := d.tokens.InputOffset()
	if _, err := d.tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return invalid("more follows the JSON object that ends at %s; send one object in each request", position(body, end-1))
	}
	return nil
}

func (d *decoder) value(v reflect.Value) error {
	if d.values++; d.values > d.most {
		return api.Errorf(api.CodeTooLarge, "%s: the body holds over %d values; send fewer", d.path, d.most)
	}
	token, err := d.tokens.ReadToken()
	if err != nil {
		return err
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if got, want := kindOf(token), wanted(v.Type()); got != want {
		return unquoting{invalid("%s: must be %s, not %s", d.path, want, got)}
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(token.String())
	case reflect.Bool:
		v.SetBool(token.Bool())
	case reflect.Int, reflect.Int64, reflect.Float64:
		return d.number(token.String(), v)
	case reflect.Slice:
		return d.list(v)
	default:
		if v.Type() == timeType {
			return d.time(token.String(), v)
		}
		return d.object(v)
	}
	return nil
}

func (d *decoder) number(text string, v reflect.Value) error {
	f, err := strconv.ParseFloat(text, 64)
	switch {
	case err != nil || math.Abs(f) >= maxWhole:
		return invalid("%s: %.40s is out of range; send a smaller number", d.path, text)
	case v.Kind() == reflect.Float64:
		v.SetFloat(f)
	case f != math.Trunc(f):
		return invalid("%s: must be a whole number, not %.40s", d.path, text)
	default:
		v.SetInt(int64(f))
	}
	return nil
}

func (d *decoder) time(text string, v reflect.Value) error {
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return invalid("%s: must be a time with its zone, such as 2030-01-31T12:00:00Z, not %.40q", d.path, text)
	}
	v.Set(reflect.ValueOf(t))
	return nil
}

func (d *decoder) list(v reflect.Value) error {
	// An empty list isn't a missing one: it overrides a key's default.
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	for i := 0; d.tokens.PeekKind() != ']'; i++ {
		if i == MaxValues {
			return api.Errorf(api.CodeTooLarge, "%s: has over %d entries; send fewer in each request", d.path, MaxValues)
		}
		v.Grow(1)
		v.SetLen(i + 1)
		d.path = append(d.path, step{index: i})
		if err := d.value(v.Index(i)); err != nil {
			return err
		}
		d.path = d.path[:len(d.path)-1]
	}
	_, err := d.tokens.ReadToken()
	return err
}

// object fills a struct or a map. The tokenizer refuses a name that comes twice.
func (d *decoder) object(v reflect.Value) error {
	if v.Kind() == reflect.Map {
		v.Set(reflect.MakeMap(v.Type()))
	}
	for {
		token, err := d.tokens.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		name := token.String()
		d.path = append(d.path, step{name: name, index: -1})
		if v.Kind() == reflect.Map {
			err = d.entry(v, name)
		} else {
			err = d.field(v, name)
		}
		if err != nil {
			return err
		}
		d.path = d.path[:len(d.path)-1]
	}
}

func (d *decoder) entry(m reflect.Value, name string) error {
	value := reflect.New(m.Type().Elem()).Elem()
	err := d.value(value)
	m.SetMapIndex(reflect.ValueOf(name), value)
	return err
}

func (d *decoder) field(s reflect.Value, name string) error {
	fields := fieldsOf(s.Type())
	i := slices.Index(fields.names, name)
	if i < 0 {
		return invalid("%s: unknown field; %s", d.path, suggest(s.Type(), name))
	}
	if d.tokens.PeekKind() == 'n' {
		return d.tokens.SkipValue()
	}
	if len(d.path) == 1 {
		d.missing = slices.DeleteFunc(d.missing, func(required string) bool { return required == name })
	}
	return d.value(s.FieldByIndex(fields.all[i].Index))
}
