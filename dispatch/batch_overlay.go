package dispatch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/rung/rung/api"
	"github.com/rung/rung/classifier"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tiers"
)

// base is what a batch's runs have in common. It is decoded once, and its bytes are shared.
type base struct {
	body    *api.RunRequest
	program tiers.Program
}

// baseOf refuses a base that is wrong whatever is laid over it. Its errors don't yet say "base".
func (d *Dispatcher) baseOf(caller *tenants.Caller, batch *api.BatchRequest) (b base, err error) {
	b.body = &batch.Base
	if err := cmp.Or(checkNoSession(b.body), checkOptions(b.body, caller.Ceilings())); err != nil {
		return b, err
	}
	body := withDefaults(*b.body, caller)
	// A run may bring the image for the base's language, or a language for its image.
	if slices.ContainsFunc(batch.Runs, func(r api.BatchRun) bool { return r.Image == "" && r.Language == "" }) {
		if err := d.checkLanguage(body.Language, body.Image); err != nil {
			return b, err
		}
	}
	b.program = tiers.Program{Language: body.Language, Stdin: []byte(body.Stdin)}
	if body.Code != "" {
		if b.program.Code, err = codeOf(&body); err != nil {
			return b, err
		}
	}
	b.program.Files, err = filesOf(body.Files, caller.Ceilings().WorkspaceMB)
	return b, err
}

// permit refuses a base that asks for more than the key has, or a pin that no run could have.
func (b *base) permit(caller *tenants.Caller, pin api.Tier) error {
	if _, err := classifier.Assess(&caller.Tenant, &caller.Key, b.body); err != nil || pin == "" {
		return err
	}
	least, err := classifier.Assess(&caller.Tenant, &caller.Key, &api.RunRequest{Risk: b.body.Risk, Files: b.body.Files})
	if err == nil {
		_, err = classifier.Pin(&caller.Tenant, &caller.Key, &least, pin)
	}
	return err
}

func checkNoSession(body *api.RunRequest) error {
	const cure = "a batch's runs are isolated from each other, and a session's aren't; leave it out, or send these one by one to POST /run"
	switch {
	case body.Session != "":
		return invalid("session", cure)
	case body.Context != "":
		return invalid("context", cure)
	}
	return nil
}

// under gives the request that a run makes, laid over the base.
func (b *base) under(run *api.BatchRun) *api.RunRequest {
	body := *b.body
	body.Language, body.Image, body.User = cmp.Or(run.Language, body.Language), cmp.Or(run.Image, body.Image), cmp.Or(run.User, body.User)
	body.Session, body.Context = run.Session, run.Context
	body.Code, body.Stdin = *cmp.Or(run.Code, &b.body.Code), *cmp.Or(run.Stdin, &b.body.Stdin)
	body.Args, body.Network = listOr(run.Args, body.Args), cmp.Or(run.Network, body.Network)
	body.Secrets, body.Packages = listOr(run.Secrets, body.Secrets), listOr(run.Packages, body.Packages)
	body.Env, body.SealedSecrets = merged(body.Env, run.Env), merged(body.SealedSecrets, run.SealedSecrets)
	body.Limits = run.Limits.Or(body.Limits)
	body.Risk = api.Risk{
		Author:  higher(body.Risk.Author, run.Risk.Author, api.AuthorTrusted, api.AuthorReviewed, api.AuthorModel),
		Reach:   higher(body.Risk.Reach, run.Risk.Reach, api.ReachNone, api.ReachPublic, api.ReachPrivate, api.ReachSecrets),
		Tenancy: higher(body.Risk.Tenancy, run.Risk.Tenancy, api.TenancySingle, api.TenancyMulti),
	}
	if len(run.Files) > 0 {
		body.Files = slices.Clip(run.Files)
		for _, i := range b.filesLeftBy(run) {
			body.Files = append(body.Files, b.body.Files[i])
		}
	}
	return &body
}

// filesLeftBy lists the base's files that a run doesn't replace, by their place.
func (b *base) filesLeftBy(run *api.BatchRun) (left []int) {
	own := make(map[string]bool, len(run.Files))
	for _, file := range run.Files {
		name, _ := workspacePath(file.Path) // A bad one is refused later.
		own[name] = true
	}
	for i, file := range b.program.Files {
		if !own[file.Path] {
			left = append(left, i)
		}
	}
	return left
}

// programOf is the function of that name, but decodes only what the run itself brings.
func (b *base) programOf(run *api.BatchRun, body *api.RunRequest) (_ *tiers.Program, err error) {
	p := b.program
	p.Language, p.Args, p.Env = body.Language, body.Args, body.Env
	if run.Code != nil || (p.Language == api.WASIModule) != (b.program.Language == api.WASIModule) {
		if p.Code, err = codeOf(body); err != nil {
			return nil, err
		}
	}
	if run.Stdin != nil {
		p.Stdin = []byte(*run.Stdin)
	}
	if len(run.Files) > 0 {
		if p.Files, err = b.filesWith(run, body.Limits.WorkspaceMB); err != nil {
			return nil, err
		}
	}
	return &p, checkRoom(p.Files, body.Limits.WorkspaceMB)
}

// filesWith puts the run's files first, so that an error counts them as the run does.
func (b *base) filesWith(run *api.BatchRun, workspaceMB int64) ([]tiers.File, error) {
	files, err := filesOf(run.Files, workspaceMB)
	if err != nil {
		return nil, err
	}
	for _, i := range b.filesLeftBy(run) {
		files = append(files, b.program.Files[i])
	}
	if len(files) > maxInputFiles {
		return nil, invalid("files", "has %d entries with the base's; send at most %d, or an archive", len(files), maxInputFiles)
	}
	names := tree{files: map[string]int{}, folders: map[string]int{}}
	for i, file := range files {
		if err := names.add(file.Path, i); err != nil {
			return nil, invalid("files", "the base's %.200q %v", file.Path, err)
		}
	}
	return files, nil
}

// listOr takes an empty list as given.
func listOr(list, other []string) []string {
	if list == nil {
		return other
	}
	return list
}

func merged(under, over map[string]string) map[string]string {
	if len(over) == 0 {
		return under
	}
	both := make(map[string]string, len(under)+len(over))
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}

// higher keeps a level of over that isn't known, so that it is refused.
func higher[T ~string](under, over T, rising ...T) T {
	if at := slices.Index(rising, over); over == "" || at >= 0 && at < slices.Index(rising, under) {
		return under
	}
	return over
}
