package shelf

import (
	"path"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// maxLinks is Linux's own bound on the links in one path.
const maxLinks = 40

const notFolder = "has a file where a folder is needed: choose another path"

// tree is a manifest by its paths, in which links are followed as text.
type tree struct {
	items map[string]item
	// incomplete is true if some entries were never listed, or are damaged.
	incomplete bool
}

// find reads the manifest, and locates a path in it. It needs mu.
func (s *Shelf) find(name string, followLast bool) (tree, item, error) {
	m, err := s.load(true)
	if err != nil {
		return tree{}, item{}, err
	}
	t := tree{make(map[string]item, len(m.items)+1), m.Partial || len(m.items) < m.Items}
	for _, i := range m.items {
		t.items[string(i.Path)] = i
	}
	t.items["."] = item{Path: ".", Type: api.TypeFolder, Mode: 0o755}
	found, err := t.locate(name, followLast)
	return t, found, err
}

func (t tree) locate(name string, followLast bool) (item, error) {
	// The walk is by absolute paths, as a link may step out of the workspace and back in.
	at, ahead, links := tiers.Workspace, strings.Split(name, "/"), 0
	for len(ahead) > 0 {
		next := path.Join(at, ahead[0])
		if ahead = ahead[1:]; next == tiers.WorkspaceAlias || next == tiers.UserAlias {
			next = tiers.Workspace
		}
		inner, inside := strings.CutPrefix(next, tiers.Workspace+"/")
		switch i, ok := t.items[inner]; {
		case !inside:
		case !ok && t.incomplete:
			return item{}, api.Errorf(api.CodeNotFound, "%.200q isn't in the host's copy of the workspace, which lacks some entries", name)
		case !ok:
			return item{}, api.Errorf(api.CodeNotFound, "%.200q doesn't exist: list the folder to see what does", name)
		case i.Type == api.TypeLink && (followLast || len(ahead) > 0):
			if links++; links > maxLinks {
				return item{}, badPath(name, "goes through too many links: one of them may lead to itself")
			}
			if next, ahead = at, append(strings.Split(string(i.Target), "/"), ahead...); path.IsAbs(string(i.Target)) {
				next = "/"
			}
		case i.Type != api.TypeFolder && len(ahead) > 0:
			return item{}, badPath(name, notFolder)
		}
		at = next
	}
	if at == tiers.Workspace {
		return t.items["."], nil
	} else if inner, inside := strings.CutPrefix(at, tiers.Workspace+"/"); inside {
		return t.items[inner], nil
	}
	return item{}, badPath(name, "goes through a link that leads out of the workspace: name a file inside")
}

func badPath(name, why string) error {
	return api.Errorf(api.CodeInvalidRequest, "%.200q %s", name, why)
}
