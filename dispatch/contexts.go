package dispatch

import (
	"context"

	"github.com/rung/rung/api"
)

// Contexts gives those that AddContext has left with a session, oldest first. It doesn't resume it.
func (d *Dispatcher) Contexts(ctx context.Context, c Call) ([]api.Context, error) {
	got, err := d.call(ctx, c, &errand{Op: opContexts})
	return got.Contexts, err
}

// AddContext has a session remember a context, for a protocol whose runs give only its name.
// The image must have its language, and its Dir must be a folder that Files can reach.
func (d *Dispatcher) AddContext(ctx context.Context, c Call, added api.Context) error {
	_, err := d.call(ctx, c, &errand{Op: opAddContext, Body: &api.RunRequest{Context: added.Name, Language: added.Language}, Path: added.Dir, Data: []byte(added.Dir)})
	return err
}

// RemoveContext is DropContext, and has the session forget the context too.
func (d *Dispatcher) RemoveContext(ctx context.Context, c Call, context, language string) error {
	_, err := d.call(ctx, c, &errand{Op: opDrop, Body: &api.RunRequest{Context: context, Language: language}, Last: true})
	return err
}

// addContext finds the folder in Path, and the caller's own spelling of it in Data.
func (v *visit) addContext(ctx context.Context) error {
	language, _, err := v.interpreter()
	if err != nil {
		return err
	}
	if v.Path != "." {
		switch info, err := v.held.Files().Stat(ctx, v.Path); {
		case api.CodeOf(err) == api.CodeNotFound || err == nil && info.Type == api.TypeFile:
			return invalid("cwd", "%.200q isn't a folder; make it first", v.Data)
		case err != nil:
			return err
		}
	}
	return v.held.AddContext(api.Context{Name: v.Body.Context, Language: language, Dir: string(v.Data)})
}
