package remote

import (
	"path"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/protocol"
	"github.com/rung/rung/tiers"
)

// checkPath refuses what isn't a path of tiers.Files.
func checkPath(p string) error {
	inner := strings.TrimPrefix(p, protocol.Tmp+"/")
	names := strings.Split(inner, "/")
	var why string
	switch {
	case inner == "." || p == protocol.Tmp || p == protocol.Tmp+"/":
		return nil
	case !utf8.ValidString(p) || strings.ContainsRune(p, 0):
		why = "isn't UTF-8 text without NUL: choose another name"
	case slices.Contains(names, ".."):
		why = `has a ".." in it: give a path inside the workspace`
	case !protocol.Below(inner):
		why = `isn't a clean, relative path: give one such as "data/sales.csv"`
	case len(p) > tiers.MaxPathBytes || slices.ContainsFunc(names, func(name string) bool { return len(name) > protocol.MaxNameBytes }):
		return api.Errorf(api.CodeInvalidRequest, "the path %.200q is too long: a name may have %d bytes, and a path %d", p, protocol.MaxNameBytes, tiers.MaxPathBytes)
	default:
		return nil
	}
	return api.Errorf(api.CodeInvalidRequest, "the path %.200q %s", p, why)
}

// within is the path of an entry of a folder's listing, as text.
func within(folder, entry string) string { return path.Join(folder, tiers.Text([]byte(entry))) }

func infoOf(e tiers.Entry, path string) api.FileInfo {
	return api.FileInfo{
		Path: path, Type: e.Type, Size: e.Size, Mode: e.Mode,
		ModifiedAt: time.Unix(0, e.Modified).UTC(), Target: tiers.Text([]byte(e.Target)),
	}
}

// info waits for an entry. Its path is the one that was asked about, whatever the agent says.
func (x *exchange) info(path string) (api.FileInfo, error) {
	payload, err := x.expect(protocol.ParcelEntry)
	if err != nil {
		return api.FileInfo{}, err
	}
	e, err := protocol.ParseEntry(payload)
	if err != nil {
		return api.FileInfo{}, x.explain(err)
	}
	return infoOf(e, path), nil
}
