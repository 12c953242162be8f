// Package bash is the shell's runner: a bash that is already started, and reads a script when told to.
package bash

import (
	_ "embed"
	"errors"
	"os"
	"strings"

	"github.com/rung/rung/tiers"
)

//go:embed runner.sh
var runner string

// Command starts a runner that will find its script in dir. On descriptor 3
// it says that it is ready, and takes the line "reseed" or "run".
func Command(dir string) []string { return []string{"bash", "-c", runner, "main.sh", dir} }

// Stage puts a script in dir, with its arguments and further environment.
func Stage(dir string, code []byte, args []string, env map[string]string) error {
	var settings strings.Builder
	for name, value := range env {
		settings.WriteString("export " + quote(name+"="+value) + " 2>/dev/null\n")
	}
	settings.WriteString("set --")
	for _, arg := range args {
		settings.WriteString(" " + quote(arg))
	}
	// The runner is in dir when it opens the script. The way back shares the first line, so that line numbers hold.
	script := append([]byte("cd "+tiers.Workspace+"; unset OLDPWD; shopt -s sourcepath; "), code...)
	return errors.Join(os.WriteFile(dir+"/settings.sh", []byte(settings.String()), 0o644), os.WriteFile(dir+"/main.sh", script, 0o644))
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
