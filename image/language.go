package image

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/image/rootfs"
)

var (
	validLanguage = regexp.MustCompile(`^[a-z][a-z0-9+#._-]{0,31}$`)
	validFile     = regexp.MustCompile(`^\w[\w.+-]{0,63}$`)
)

// canonicalLanguages checks declared languages, and names them as requests will.
func canonicalLanguages(declared map[string]Language) (map[string]Language, error) {
	languages := map[string]Language{}
	for _, given := range slices.Sorted(maps.Keys(declared)) {
		name, language := api.CanonicalLanguage(given), declared[given]
		_, twice := languages[name]
		problem := ""
		switch {
		case given == "" || !validLanguage.MatchString(name):
			problem = "a name is a letter, then up to 31 letters, digits or +#._-"
		case slices.Contains([]string{api.Python, api.JavaScript, api.TypeScript, api.Bash, api.WASIModule}, name):
			problem = "that is the built-in " + name + "; choose another name"
		case twice:
			problem = "it is declared twice"
		case !validFile.MatchString(language.File):
			problem = "file must be a plain file name, such as main.c"
		case len(language.Run) == 0 || language.Run[0] == "":
			problem = "run must be a command"
		case len(language.Compile) > 0 && language.Compile[0] == "":
			problem = "compile must be a command, or be left out"
		case strings.Contains(strings.Join(slices.Concat(language.Compile, language.Run), ""), "\x00"):
			problem = "a command can't hold a NUL"
		}
		if problem != "" {
			return nil, api.Errorf(api.CodeInvalidRequest, "language %.80q: %s", given, problem)
		}
		languages[name] = language
	}
	return languages, nil
}

// checkCommands finds a mistyped command now, rather than in every run. It
// looks only at each language's first, since that may make the second.
func (i *Image) checkCommands(tree *rootfs.Tree) error {
	for _, name := range slices.Sorted(maps.Keys(i.Languages)) {
		command := slices.Concat(i.Languages[name].Compile, i.Languages[name].Run)[0]
		inWorkspace := strings.Contains(command, "/") && !path.IsAbs(command)
		if !inWorkspace && lookPath(tree, i.Env, command) == "" {
			return fmt.Errorf("language %q needs the command %q, which the image lacks; install it there, or give its full path", name, command)
		}
	}
	return nil
}
