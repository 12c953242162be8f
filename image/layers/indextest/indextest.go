// Package indextest is a Python index and an npm registry, of packages that it makes itself.
package indextest

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
)

// Files maps paths to contents.
type Files map[string]string

// Index serves on loopback: pip at URL/simple/, and npm at URL/npm/.
type Index struct {
	*httptest.Server

	mu       sync.Mutex
	pages    map[string]string
	versions map[string]map[string]any
	fetches  map[string]int
}

// Start makes an empty index, which the caller closes. If password isn't empty, every request needs it in Basic auth.
func Start(password string) *Index {
	x := &Index{pages: map[string]string{}, versions: map[string]map[string]any{}, fetches: map[string]int{}}
	x.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x.mu.Lock()
		page, found := x.pages[r.URL.Path]
		x.fetches[r.URL.Path]++
		x.mu.Unlock()
		switch _, given, _ := r.BasicAuth(); {
		case given != password:
			http.Error(w, "wrong login", http.StatusUnauthorized)
		case !found:
			http.NotFound(w, r)
		default:
			_, _ = io.WriteString(w, page)
		}
	}))
	return x
}

// Fetches counts the requests for paths that have a part.
func (x *Index) Fetches(part string) (n int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for path, count := range x.fetches {
		if strings.Contains(path, part) {
			n += count
		}
	}
	return n
}

// Wheel publishes one. Its name has no dash. A file named entry_points.txt goes with the metadata.
func (x *Index) Wheel(name, version string, files Files, requires ...string) {
	info, all := name+"-"+version+".dist-info/", Files{}
	for path, text := range files {
		if path == "entry_points.txt" {
			path = info + path
		}
		all[path] = text
	}
	all[info+"METADATA"] = fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", name, version)
	for _, required := range requires {
		all[info+"METADATA"] += "Requires-Dist: " + required + "\n"
	}
	all[info+"WHEEL"], all[info+"RECORD"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", ""
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		file, _ := w.Create(path) // Writing to memory can't fail.
		_, _ = io.WriteString(file, all[path])
	}
	_ = w.Close()

	x.mu.Lock()
	defer x.mu.Unlock()
	file := name + "-" + version + "-py3-none-any.whl"
	x.pages["/files/"+file] = packed.String()
	x.pages["/simple/"+name+"/"] += fmt.Sprintf("<!DOCTYPE html><a href=\"/files/%s\">%[1]s</a>\n", file)
}

// Tarball publishes an npm package as its latest. fields are those of its package.json besides the name and the version.
func (x *Index) Tarball(name, version string, files Files, fields map[string]any) {
	manifest := map[string]any{"name": name, "version": version}
	maps.Copy(manifest, fields)
	all := Files{"package.json": encode(manifest)}
	maps.Copy(all, files)
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	w := tar.NewWriter(zipped)
	for _, path := range slices.Sorted(maps.Keys(all)) {
		_ = w.WriteHeader(&tar.Header{Name: "package/" + path, Mode: 0o644, Size: int64(len(all[path]))})
		_, _ = io.WriteString(w, all[path])
	}
	_, _ = w.Close(), zipped.Close()

	x.mu.Lock()
	defer x.mu.Unlock()
	file := "/files/" + strings.NewReplacer("@", "", "/", "-").Replace(name) + "-" + version + ".tgz"
	x.pages[file], manifest["dist"] = packed.String(), map[string]string{"tarball": x.URL + file}
	if x.versions[name] == nil {
		x.versions[name] = map[string]any{}
	}
	x.versions[name][version] = manifest
	x.pages["/npm/"+name] = encode(map[string]any{"name": name, "dist-tags": map[string]string{"latest": version}, "versions": x.versions[name]})
}

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}
