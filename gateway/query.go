package gateway

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
)

// query holds a request's parameters. An empty one counts as left out.
type query struct {
	url.Values
	// err is the first fault in a value that was read.
	err error
}

// withQuery gives handler the exchange's query, which may hold only the named parameters.
func withQuery(handler fiber.Handler, names ...string) fiber.Handler {
	return func(ctx *fiber.Ctx) (err error) {
		if connOf(ctx.Context()).query, err = parseQuery(ctx, names); err != nil {
			return err
		}
		return handler(ctx)
	}
}

// parseQuery refuses what fasthttp's own would pass over: a broken escape, a
// parameter given twice, and one that isn't among names.
func parseQuery(ctx *fiber.Ctx, names []string) (*query, error) {
	values, err := url.ParseQuery(string(ctx.Request().URI().QueryString()))
	if err != nil {
		return nil, invalid("the query is malformed; write name=value&name=value, and escape %% and ; in values")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case len(names) == 0:
			return nil, invalid("this route takes no query; leave it out")
		case !slices.Contains(names, name):
			return nil, invalid("%.24q: unknown parameter; this route takes %s", name, strings.Join(names, ", "))
		case len(values[name]) > 1:
			return nil, invalid("%s: is given %d times; give it once", name, len(values[name]))
		}
	}
	return &query{Values: values}, nil
}

func (q *query) fault(name, cure string) {
	if q.err == nil {
		q.err = invalid("%s: %s", name, cure)
	}
}

// count is zero if the parameter is left out.
func (q *query) count(name string) int {
	if q.Get(name) == "" {
		return 0
	}
	n, err := strconv.Atoi(q.Get(name))
	if err != nil || n < 1 {
		q.fault(name, "must be a whole number above zero")
	}
	return n
}

// time is zero if the parameter is left out.
func (q *query) time(name string) time.Time {
	// A zone's + arrives as a space, unless it was escaped.
	text := strings.ReplaceAll(q.Get(name), " ", "+")
	if text == "" {
		return time.Time{}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil {
			return at
		}
	}
	q.fault(name, "must be a time such as 2031-01-31T12:00:00Z, or a day such as 2031-01-31")
	return time.Time{}
}
