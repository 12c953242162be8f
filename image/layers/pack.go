package layers

import (
	"archive/tar"
	"context"
	_ "embed"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

const (
	// A file takes whole pages of a guest's memory, and each entry about entryBytes more.
	page       = 4 << 10
	entryBytes = 1 << 10

	customizer = "python/usercustomize.py"
)

//go:embed usercustomize.py
var customizerCode string

// places maps the installers' folders to the layer's. The rest of the workspace is left behind.
var places = []struct {
	from *regexp.Regexp
	to   string
}{
	{regexp.MustCompile(`^` + pipBase + `/(bin|target/bin)/`), "bin/"},
	{regexp.MustCompile(`^` + pipBase + `/(lib(64)?/[^/]+/site-packages|target)/`), "python/"},
	{regexp.MustCompile(`^node_modules/`), "node_modules/"},
}

// placeOf gives a workspace's path its name in the layer, or "".
func placeOf(from string) string {
	for _, p := range places {
		if prefix := p.from.FindString(from); prefix != "" && fs.ValidPath(from) {
			return p.to + from[len(prefix):]
		}
	}
	return ""
}

// packer writes a layer from a guest's account of its files, none of which it trusts.
type packer struct {
	out *tar.Writer
	// isFolder has every name so far.
	isFolder    map[string]bool
	room, limit int64
}

// pack writes what the installers left in a workspace. Each file streams through.
func pack(ctx context.Context, from tiers.Archive, to io.Writer, limitMB int64) (room int64, _ error) {
	entries, whole, err := from.Survey(ctx)
	if err != nil {
		return 0, err
	} else if !whole {
		return 0, failed("they have more than %d files, or folders that nest too deep; ask for fewer", tiers.MaxEntries)
	}
	p := &packer{out: tar.NewWriter(to), isFolder: map[string]bool{}, limit: limitMB << 20}
	var files []string
	for _, e := range entries {
		if name := placeOf(e.Path); name != "" && e.Type == api.TypeFile {
			files = append(files, e.Path)
		} else if err := p.add(name, e, nil); err != nil {
			return 0, err
		}
	}
	left := len(files)
	err = from.Pack(ctx, files, func(e tiers.Entry, content io.Reader) error {
		left--
		return p.add(placeOf(e.Path), e, content)
	})
	if err != nil {
		return 0, err
	} else if left != 0 {
		return 0, failed("files vanished after the install, perhaps by a script that it left running")
	}
	if err := p.finish(entries); err != nil {
		return 0, err
	}
	return p.room, p.out.Close()
}

// finish adds what makes npm's commands and Python's .pth files work from a layer.
func (p *packer) finish(entries []tiers.Entry) (err error) {
	for _, e := range entries {
		switch name := placeOf(e.Path); {
		case err != nil:
		case path.Dir(name) == "node_modules/.bin":
			err = p.add("bin/"+path.Base(name), tiers.Entry{Type: api.TypeLink, Target: "../" + name}, nil)
		case path.Dir(name) == "python" && path.Ext(name) == ".pth":
			err = p.add(customizer, tiers.Entry{Type: api.TypeFile, Size: int64(len(customizerCode))}, strings.NewReader(customizerCode))
		}
	}
	if err == nil && p.isFolder["python"] && p.isFolder["bin"] {
		// A package that wraps a program looks for it here, where pip's --target would put it.
		err = p.add("python/bin", tiers.Entry{Type: api.TypeLink, Target: "../bin"}, nil)
	}
	return err
}

// add passes over a name that is taken or isn't in a folder, a link that leads out, and any other kind of file.
// As nothing is beneath a link, and a link's ".." all come first, no chain of links leads out either.
func (p *packer) add(name string, e tiers.Entry, content io.Reader) error {
	if _, taken := p.isFolder[name]; taken || name == "" {
		return nil
	}
	folder := path.Dir(name)
	if folder != "." && !strings.Contains(folder, "/") {
		if err := p.add(folder, tiers.Entry{Type: api.TypeFolder}, nil); err != nil {
			return err
		}
	}
	// Python's compiled files hold their source's time in whole seconds, rounded down.
	header := &tar.Header{Name: name, Mode: 0o755, ModTime: time.Unix(max(e.Modified, 0)/int64(time.Second), 0)}
	switch target := path.Clean(e.Target); {
	case folder != "." && !p.isFolder[folder]:
		return nil
	case e.Type == api.TypeFolder:
		header.Typeflag = tar.TypeDir
	case e.Type == api.TypeFile && e.Size >= 0:
		header.Typeflag, header.Size, header.Mode = tar.TypeReg, e.Size, 0o644|int64(e.Mode&0o111)
	case e.Type == api.TypeLink && !path.IsAbs(target) && filepath.IsLocal(path.Join(folder, target)):
		header.Typeflag, header.Linkname = tar.TypeSymlink, target
	default:
		return nil
	}
	p.isFolder[name] = header.Typeflag == tar.TypeDir
	p.room += entryBytes + int64(len(name)+len(header.Linkname)) + (min(header.Size, p.limit)+page-1)/page*page
	if p.room > p.limit {
		return tooLarge(p.limit >> 20)
	}
	if err := p.out.WriteHeader(header); err != nil || header.Size == 0 {
		return err
	}
	_, err := io.CopyN(p.out, content, header.Size)
	return err
}

func tooLarge(limitMB int64) error {
	return failed("they take more than %d MiB; ask for fewer, or have the operator raise RUNG_PACKAGES_LAYER_MB or add an image that has them", limitMB)
}
