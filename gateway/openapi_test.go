package gateway

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/rung/rung/api"
)

var (
	description = sync.OnceValue(func() *openapi3.T { return must(openapi3.NewLoader().LoadFromData(openAPI)) })
	operations  = sync.OnceValue(func() routers.Router { return must(legacy.NewRouter(description())) })
)

func init() {
	openapi3filter.RegisterBodyDecoder(eventStream, openapi3filter.PlainBodyDecoder)
	openapi3filter.RegisterBodyDecoder(jsonLines, openapi3filter.PlainBodyDecoder)
}

// conforms holds every reply in these tests to the description. request is nil if it was sent by hand.
func (got reply) conforms(request *http.Request) {
	t := got.t
	t.Helper()
	if got.status == http.StatusContinue {
		return
	}
	if id := got.header.Get("X-Request-Id"); !strings.HasPrefix(id, "req_") && !strings.HasPrefix(id, "run_") {
		t.Errorf("the request's id is %q", id)
	}
	if got.status >= http.StatusBadRequest {
		var body any
		if err := json.Unmarshal(got.body, &body); err != nil || got.header.Get("Content-Type") != "application/json" {
			t.Fatalf("%d with %q isn't JSON: %.200s", got.status, got.header.Get("Content-Type"), got.body)
		}
		if err := description().Components.Schemas["ErrorReply"].Value.VisitJSON(body); err != nil {
			t.Error(err)
		}
	}
	if request == nil {
		return
	}
	// OpenAPI has no parameter that spans slashes.
	if session, _, ok := strings.Cut(request.URL.Path, "/files"); ok {
		request = request.Clone(t.Context())
		request.URL.Path, request.URL.RawPath = session+"/files/path", ""
	}
	route, params, err := operations().FindRoute(request)
	if err != nil {
		if got.status < http.StatusBadRequest && !pagesOwn(request.URL.Path) {
			t.Errorf("%s %s works, but isn't described", request.Method, request.URL.Path)
		}
		return
	}
	if err := openapi3filter.ValidateResponse(t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route},
		Status:                 got.status, Header: got.header, Body: io.NopCloser(bytes.NewReader(got.body)),
	}); err != nil {
		t.Errorf("%.1000v", err)
	}
}

// pagesOwn routes serve only the dashboard, and are no part of the API.
func pagesOwn(path string) bool { return strings.HasPrefix(path, "/dashboard/") }

func TestTheDescriptionIsValidAndHasExactlyTheRoutes(t *testing.T) {
	r, _ := serve(t, 0)
	served := must(openapi3.NewLoader().LoadFromData(r.call("", "GET /openapi.json", nil).body))
	if err := served.Validate(t.Context()); err != nil || served.Info.Version != r.version {
		t.Fatalf("version %q: %v", served.Info.Version, err)
	}
	var described, real []string
	for path, item := range served.Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	for _, route := range r.app.GetRoutes() {
		if route.Method != http.MethodHead && !pagesOwn(route.Path) {
			real = append(real, route.Method+" "+regexp.MustCompile(`:(\w+)`).ReplaceAllString(strings.Replace(route.Path, "*", ":path", 1), "{$1}"))
		}
	}
	slices.Sort(described)
	if slices.Sort(real); !slices.Equal(described, real) {
		t.Errorf("described %q\nserved %q", described, real)
	}
}

func TestEachRouteTakesTheKeyThatItsDescriptionSays(t *testing.T) {
	r, _ := serve(t, 0)
	for path, item := range description().Paths.Map() {
		for method, operation := range item.Operations() {
			route := method + " " + strings.NewReplacer("{name}", "default", "{id}", "key_0", "{secret}", "S", "{path}", "a").Replace(path)
			r.pass(time.Minute)
			switch {
			case operation.Security == nil:
				r.call(adminKey, route, nil).refused(401, api.CodeUnauthorized, "admin key can't run code")
			case len(*operation.Security) > 0:
				r.call(r.key, route, nil).refused(403, api.CodeForbidden, "admin key")
			default:
				r.call("", route, nil).is(200)
				continue
			}
			r.call("", route, nil).refused(401, api.CodeUnauthorized, "no key")
			r.call(adminKey[1:], route, nil).refused(401, api.CodeUnauthorized, "key")
		}
	}
}

func TestTheSchemasHaveExactlyTheFieldsOfTheTypes(t *testing.T) {
	for _, v := range []any{
		api.RunRequest{}, api.RunReply{}, api.Explanation{}, api.TenantRequest{}, api.TenantList{},
		api.KeyRequest{}, api.KeyList{}, api.Capacity{}, api.ErrorReply{}, api.RotateRequest{}, api.SettingsRequest{},
		api.Export{}, api.ImportResult{}, api.Backup{}, api.AuditPage{}, api.UsageReport{}, api.QuotaReport{}, api.Stats{},
		api.SessionRequest{}, api.Lifetimes{}, api.SessionList{}, api.ForkRequest{}, api.FileList{},
		api.SecretRequest{}, api.SecretList{}, api.SealRequest{}, api.SealedSecret{}, api.BatchRequest{}, api.BatchLine{},
	} {
		typ := reflect.TypeOf(v)
		matches(t, typ.Name(), typ, description().Components.Schemas[typ.Name()].Value)
	}
	codes := description().Components.Schemas["Error"].Value.Properties["code"].Value.Enum
	for code := range statuses {
		if !slices.Contains(codes, any(string(code))) {
			t.Errorf("the code %s isn't described", code)
		}
	}
}

func jsonFields(typ reflect.Type) (fields []reflect.StructField) {
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	for field := range typ.Fields() {
		if field.Anonymous {
			fields = append(fields, jsonFields(field.Type)...)
		} else {
			fields = append(fields, field)
		}
	}
	return fields
}

func matches(t *testing.T, at string, typ reflect.Type, schema *openapi3.Schema) {
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	} else if typ == reflect.TypeFor[time.Time]() || typ == reflect.TypeFor[[]byte]() {
		typ = reflect.TypeFor[string]()
	}
	if want := map[reflect.Kind]string{
		reflect.String: "string", reflect.Int: "integer", reflect.Int64: "integer", reflect.Uint32: "integer", reflect.Float64: "number",
		reflect.Bool: "boolean", reflect.Slice: "array", reflect.Map: "object", reflect.Struct: "object",
	}[typ.Kind()]; !schema.Type.Is(want) {
		t.Fatalf("%s is described as %v, not %s", at, schema.Type, want)
	}
	switch typ.Kind() {
	case reflect.Slice:
		matches(t, at+"[]", typ.Elem(), schema.Items.Value)
	case reflect.Map:
		matches(t, at+".*", typ.Elem(), schema.AdditionalProperties.Schema.Value)
	case reflect.Struct:
		left := maps.Clone(schema.Properties)
		for _, field := range jsonFields(typ) {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if property := left[name]; property != nil {
				matches(t, at+"."+name, field.Type, property.Value)
			} else if name != "-" {
				t.Errorf("%s.%s isn't described", at, name)
			}
			delete(left, name)
		}
		for name := range left {
			t.Errorf("%s.%s is described, but doesn't exist", at, name)
		}
	}
}
