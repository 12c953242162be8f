package image

import (
	"path"
	"regexp"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image/rootfs"
	"github.com/rung/rung/tiers"
)

var (
	versionNumber = regexp.MustCompile(`^(?:\d+:)?(\d{1,4}(?:\.\d{1,4}){1,2})`)
	// A package's name and version, in the databases of dpkg and apk.
	installed = regexp.MustCompile(`(?m)^(?:Package: |P:)(\S+)\n(?:.+\n)*?(?:Version: |V:)(\S+)`)
)

// findRuntimes names an image's interpreters from its files and environment,
// since none may run here. A version that neither gives is left out.
func findRuntimes(tree *rootfs.Tree, env []string) map[string]string {
	packages := map[string]string{}
	for _, database := range []string{"/var/lib/dpkg/status", "/lib/apk/db/installed"} {
		data, _ := tree.ReadFile(database)
		for _, m := range installed.FindAllSubmatch(data, -1) {
			packages[string(m[1])] = string(m[2])
		}
	}
	runtimes := map[string]string{}
	for _, r := range []struct{ language, title, command, pkg, variable string }{
		{api.Python, "CPython", "python3", "python3", "PYTHON_VERSION"},
		{api.JavaScript, "Node.js", "node", "nodejs", "NODE_VERSION"},
		{api.Bash, "GNU bash", "bash", "bash", "_BASH_VERSION"},
	} {
		file := lookPath(tree, env, r.command)
		if file == "" {
			continue
		}
		hints := []string{getenv(env, r.variable), strings.TrimPrefix(path.Base(file), "python")}
		if dir := path.Dir(file); dir == "usr/bin" || dir == "bin" {
			hints = append([]string{packages[path.Base(file)], packages[r.pkg]}, hints...)
		}
		runtimes[r.language] = r.title
		for _, hint := range hints {
			if m := versionNumber.FindStringSubmatch(hint); m != nil {
				runtimes[r.language] += " " + m[1]
				break
			}
		}
	}
	return runtimes
}

// lookPath returns the resolved path of a command in the image, or "".
func lookPath(tree *rootfs.Tree, env []string, command string) string {
	dirs := []string{"/"}
	if !path.IsAbs(command) {
		dirs = strings.Split(getenv(env, "PATH"), ":")
	}
	for _, dir := range dirs {
		name := path.Join(dir, command)
		if info, err := tree.Stat(name); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			file, _ := tree.Resolve(name)
			return file
		}
	}
	return ""
}

// getenv returns what a program would find in a variable.
func getenv(env []string, name string) string {
	value := tiers.BaseEnv()[name]
	for _, pair := range env {
		if v, ok := strings.CutPrefix(pair, name+"="); ok {
			value = v
		}
	}
	return value
}
