package e2b

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/tiers"
)

// defaultPrefix and a language make the id of the context that runs that language unless another is named.
const defaultPrefix = "default-"

type codeContext struct {
	ID       string `json:"id"`
	Language string `json:"language"`
	Dir      string `json:"cwd"`
}

func (a *adapter) createContext(w http.ResponseWriter, r *http.Request) error {
	var c codeContext
	if err := compat.ReadJSON(r, &c); err != nil {
		return err
	}
	c = codeContext{ID: strings.ToLower(rand.Text()), Language: api.CanonicalLanguage(c.Language), Dir: absolute(c.Dir)}
	err := a.Dispatcher.AddContext(r.Context(), call(r), api.Context{Name: c.ID, Language: c.Language, Dir: c.Dir})
	if err == nil {
		compat.WriteJSON(w, http.StatusOK, c)
	}
	return err
}

func (a *adapter) listContexts(w http.ResponseWriter, r *http.Request) error {
	added, err := a.Dispatcher.Contexts(r.Context(), call(r))
	if err != nil {
		return err
	}
	var list []codeContext
	for _, language := range [...]string{api.Python, api.JavaScript} {
		list = append(list, codeContext{defaultPrefix + language, language, tiers.UserAlias})
	}
	for _, c := range added {
		list = append(list, codeContext{c.Name, c.Language, c.Dir})
	}
	compat.WriteJSON(w, http.StatusOK, list)
	return nil
}

func (a *adapter) findContext(r *http.Request, id string) (api.Context, error) {
	if language, ok := strings.CutPrefix(id, defaultPrefix); ok {
		return api.Context{Language: language}, nil
	}
	added, err := a.Dispatcher.Contexts(r.Context(), call(r))
	if err != nil {
		return api.Context{}, err
	}
	if at := slices.IndexFunc(added, func(c api.Context) bool { return c.Name == id }); at >= 0 {
		return added[at], nil
	}
	return api.Context{}, api.Errorf(api.CodeNotFound, "the sandbox has no context %.80q; list its contexts, or create one", id)
}

func (a *adapter) restartContext(w http.ResponseWriter, r *http.Request) error {
	c, err := a.findContext(r, r.PathValue("context"))
	if err == nil {
		err = a.Dispatcher.DropContext(r.Context(), call(r), c.Name, c.Language)
	}
	return done(w, err)
}

// removeContext only restarts a default context, which is always there.
func (a *adapter) removeContext(w http.ResponseWriter, r *http.Request) error {
	c, err := a.findContext(r, r.PathValue("context"))
	if err == nil {
		err = a.Dispatcher.RemoveContext(r.Context(), call(r), c.Name, c.Language)
	}
	return done(w, err)
}
