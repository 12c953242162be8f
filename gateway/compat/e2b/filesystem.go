package e2b

import (
	"io/fs"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// absolute resolves a path as E2B does: from the user's home, which here is the workspace.
func absolute(given string) string {
	if given == "~" || strings.HasPrefix(given, "~/") {
		given = "." + given[1:]
	}
	if path.IsAbs(given) {
		return path.Clean(given)
	}
	return path.Join(tiers.UserAlias, given)
}

type entry struct {
	Name        string    `json:"name"`
	Type        string    `json:"type"`
	Path        string    `json:"path"`
	Size        int64     `json:"size,string"`
	Mode        uint32    `json:"mode"`
	Permissions string    `json:"permissions"`
	Owner       string    `json:"owner"`
	Group       string    `json:"group"`
	ModifiedAt  time.Time `json:"modifiedTime"`
	Target      string    `json:"symlinkTarget,omitempty"`
}

// entryOf calls the workspace by the name that it has in the path that was asked for.
func entryOf(asked string, info api.FileInfo) entry {
	full := info.Path
	for _, root := range [...]string{tiers.Workspace, tiers.WorkspaceAlias, tiers.UserAlias} {
		if !path.IsAbs(full) && strings.HasPrefix(asked+"/", root+"/") {
			full = path.Join(root, full)
		}
	}
	kind, mode := "FILE_TYPE_FILE", fs.FileMode(info.Mode).Perm()
	switch info.Type {
	case api.TypeFolder:
		kind, mode = "FILE_TYPE_DIRECTORY", mode|fs.ModeDir
	case api.TypeLink:
		kind, mode = "FILE_TYPE_SYMLINK", mode|fs.ModeSymlink
	}
	return entry{
		Name: path.Base(full), Type: kind, Path: full, Size: info.Size, Mode: uint32(mode.Perm()), Permissions: mode.String(),
		Owner: "user", Group: "user", ModifiedAt: protoTime(info.ModifiedAt), Target: info.Target,
	}
}

// protoTime keeps a time that a program chose within what a Timestamp can hold.
func protoTime(t time.Time) time.Time {
	if t = t.UTC(); t.Year() < 1 || t.Year() > 9999 {
		return time.Unix(0, 0).UTC()
	}
	return t
}

type pathRequest struct {
	Path  string `json:"path"`
	Depth int    `json:"depth"`
}

type entryReply struct {
	Entry entry `json:"entry"`
}

func (a *adapter) files(r *http.Request) tiers.Files { return a.Dispatcher.Files(call(r)) }

func (a *adapter) stat(r *http.Request, in pathRequest) (entryReply, error) {
	name := absolute(in.Path)
	info, err := a.files(r).Stat(r.Context(), name)
	return entryReply{entryOf(name, info)}, err
}

func (a *adapter) listDir(r *http.Request, in pathRequest) (map[string][]entry, error) {
	entries, err := a.below(r, absolute(in.Path), max(1, in.Depth))
	return map[string][]entry{"entries": entries}, err
}

func (a *adapter) below(r *http.Request, name string, depth int) ([]entry, error) {
	if name == "/" {
		return a.belowRoot(r, depth)
	}
	list, err := a.files(r).List(r.Context(), name, depth)
	switch {
	case err != nil:
		return nil, err
	case list.Truncated:
		return nil, api.Errorf(api.CodeTooLarge, "the folder has more than the %d entries that one listing holds; list it less deeply, or with a command", len(list.Files))
	}
	entries := make([]entry, len(list.Files))
	for i, info := range list.Files {
		entries[i] = entryOf(name, info)
	}
	return entries, nil
}

// belowRoot shows only the folders that file calls can reach. E2B's quick-start lists the root.
func (a *adapter) belowRoot(r *http.Request, depth int) (entries []entry, _ error) {
	for _, top := range [...]string{"/tmp", tiers.Workspace} {
		info, err := a.files(r).Stat(r.Context(), top)
		var inside []entry
		if err == nil && depth > 1 {
			inside, err = a.below(r, top, depth-1)
		}
		if err != nil {
			return nil, err
		}
		entries = append(append(entries, entryOf(top, info)), inside...)
	}
	return entries, nil
}

func (a *adapter) makeDir(r *http.Request, in pathRequest) (entryReply, error) {
	name := absolute(in.Path)
	if info, err := a.files(r).Stat(r.Context(), name); err == nil && info.Type == api.TypeFolder {
		return entryReply{}, api.Errorf(api.CodeInvalidRequest, saysExists)
	}
	info, err := a.files(r).Mkdir(r.Context(), name)
	return entryReply{entryOf(name, info)}, err
}

type moveRequest struct {
	From string `json:"source"`
	To   string `json:"destination"`
}

func (a *adapter) move(r *http.Request, in moveRequest) (entryReply, error) {
	to := absolute(in.To)
	info, err := a.files(r).Move(r.Context(), absolute(in.From), to)
	return entryReply{entryOf(to, info)}, err
}

// remove is content with a path where nothing is.
func (a *adapter) remove(r *http.Request, in pathRequest) (empty, error) {
	err := a.files(r).Remove(r.Context(), absolute(in.Path))
	if api.CodeOf(err) == api.CodeNotFound {
		_, err = a.find(r, nil)
	}
	return empty{}, err
}
