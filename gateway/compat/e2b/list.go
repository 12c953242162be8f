package e2b

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
)

const maxPage = 100

// sandboxes leaves out those of a node that doesn't answer.
func (a *adapter) sandboxes(r *http.Request) ([]api.Session, error) {
	all, err := a.Dispatcher.Sessions(r.Context(), call(r))
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(all.Sessions, func(s api.Session) bool { return !isSandbox(&s) }), nil
}

func (a *adapter) list(w http.ResponseWriter, r *http.Request) error {
	q, err := parseQuery(r.URL.Query())
	if err != nil {
		return err
	}
	if r.URL.Path == "/sandboxes" {
		// The first version has no pages, and no paused sandboxes.
		q.states, q.limit = []string{string(api.SessionRunning)}, 0
	}
	all, err := a.sandboxes(r)
	if err != nil {
		return err
	}
	all = slices.DeleteFunc(all, func(s api.Session) bool { return !q.matches(&s) })
	slices.SortFunc(all, func(a, b api.Session) int { return q.direction * cmp.Compare(place(&a), place(&b)) })
	if q.limit > 0 && len(all) > q.limit {
		all = all[:q.limit]
		w.Header().Set("X-Next-Token", place(&all[q.limit-1]))
	}
	page := make([]sandbox, len(all))
	for i := range all {
		page[i] = sandboxOf(&all[i])
	}
	compat.WriteJSON(w, http.StatusOK, page)
	return nil
}

// place sorts by age. As a page's token, it holds though sandboxes come and go.
func place(s *api.Session) string { return fmt.Sprintf("%020d-%s", s.CreatedAt.UnixNano(), s.ID) }

type query struct {
	metadata        map[string]string
	states          []string
	template, after string
	since           time.Time
	// direction is 1 for oldest first, and -1 for newest first.
	direction, limit int
}

func parseQuery(values url.Values) (*query, error) {
	q := &query{metadata: map[string]string{}, template: values.Get("template"), after: values.Get("nextToken"), direction: -1}
	if values.Get("order") == "asc" {
		q.direction = 1
	}
	q.states = strings.FieldsFunc(strings.Join(values["state"], ","), func(c rune) bool { return c == ',' })
	for _, state := range q.states {
		if state != string(api.SessionRunning) && state != string(api.SessionPaused) {
			return nil, compat.Invalid("state", "%.40q is unknown; use running or paused", state)
		}
	}
	var err error
	if q.limit, err = strconv.Atoi(cmp.Or(values.Get("limit"), strconv.Itoa(maxPage))); err != nil || q.limit < 1 {
		return nil, compat.Invalid("limit", "must be a number from 1 to %d", maxPage)
	}
	q.limit = min(q.limit, maxPage)
	if since := values.Get("startedAfter"); since != "" {
		if q.since, err = time.Parse(time.RFC3339, since); err != nil {
			return nil, compat.Invalid("startedAfter", "must be a time such as 2030-01-31T12:00:00Z")
		}
	}
	pairs, err := url.ParseQuery(values.Get("metadata"))
	if err != nil {
		return nil, compat.Invalid("metadata", "must be escaped pairs, as in user=a&app=b")
	}
	for name := range pairs {
		q.metadata[unescape(name)] = unescape(pairs.Get(name))
	}
	return q, nil
}

// unescape undoes the SDKs' third round of escaping, which other clients may not have done.
func unescape(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

func (q *query) matches(s *api.Session) bool {
	for name, want := range q.metadata {
		if has, ok := s.Metadata[name]; !ok || has != want {
			return false
		}
	}
	return (len(q.states) == 0 || slices.Contains(q.states, string(stateOf(s)))) &&
		(q.template == "" || q.template == s.Metadata[keyTemplate]) &&
		(q.after == "" || cmp.Compare(place(s), q.after) == q.direction) && !s.CreatedAt.Before(q.since)
}
