package image

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rung/rung/image/rootfs"
)

// Software is what an image has besides its interpreters, for telling a model.
type Software struct {
	// Python names its packages, with their versions where known. Those that were asked for come before their dependencies.
	Python []string `json:"python,omitempty"`
	// Tools names commands and system packages.
	Tools []string `json:"tools,omitempty"`
}

// maxPythonPackages keeps a record small.
const maxPythonPackages = 300

var (
	distribution = regexp.MustCompile(`^([A-Za-z0-9_.]{1,64})-(\d[A-Za-z0-9.+]{0,31})(?:-py[\d.]+)?\.(?:dist|egg)-info$`)
	// commonTools are those that a program would ask for. A list of all commands would bury them.
	commonTools = strings.Fields(`Rscript cargo clang cmake convert curl dot ffmpeg g++ gcc git go java jq libreoffice make npm
		pandoc pdflatex pdftotext perl php pip rg ruby rustc sqlite3 tesseract unzip uv wget zip`)
)

// findSoftware reads an image's files, since nothing of it may run here.
func findSoftware(tree *rootfs.Tree, env []string) Software {
	var found Software
	for _, tool := range commonTools {
		if lookPath(tree, env, tool) != "" {
			found.Tools = append(found.Tools, tool)
		}
	}
	var asked, rest []string
	for _, site := range sitesOf(tree, env) {
		for _, entry := range tree.Names(site) {
			m := distribution.FindStringSubmatch(entry)
			if m == nil {
				continue
			}
			if _, err := tree.Stat(path.Join(site, entry, "REQUESTED")); err == nil {
				asked = append(asked, m[1]+" "+m[2])
			} else {
				rest = append(rest, m[1]+" "+m[2])
			}
		}
	}
	slices.Sort(asked)
	slices.Sort(rest)
	all := slices.Concat(slices.Compact(asked), slices.Compact(rest))
	found.Python = all[:min(len(all), maxPythonPackages)]
	return found
}

// sitesOf gives the folders in which the first python3 on the PATH may keep packages.
func sitesOf(tree *rootfs.Tree, env []string) (sites []string) {
	for dir := range strings.SplitSeq(getenv(env, "PATH"), ":") {
		if lookPath(tree, env, path.Join("/", dir, "python3")) == "" {
			continue
		}
		// The command's own place counts, and not its link's end: that is how a virtual environment works.
		prefixes := []string{path.Join("/", dir, "..")}
		if prefixes[0] == "/" || prefixes[0] == "/usr" {
			prefixes = []string{"/usr", "/usr/local"}
		}
		for _, prefix := range prefixes {
			for _, name := range tree.Names(path.Join(prefix, "lib")) {
				if strings.HasPrefix(name, "python3") {
					sites = append(sites, path.Join(prefix, "lib", name, "site-packages"), path.Join(prefix, "lib", name, "dist-packages"))
				}
			}
		}
		break
	}
	return sites
}

// DefaultSoftware is what the default image's recipe asks for. It holds before the image is built.
func DefaultSoftware() (s Software) {
	// Debian's names, where they aren't the ones that a program uses.
	known := map[string]string{"pil": "pillow", "yaml": "pyyaml"}
	for name := range strings.FieldsSeq(recipePackages) {
		if module, ok := strings.CutPrefix(name, "python3-"); ok {
			s.Python = append(s.Python, cmp.Or(known[module], module))
		} else {
			s.Tools = append(s.Tools, name)
		}
	}
	return s
}
