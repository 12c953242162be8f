// Package bash is the shell's runner: a bash that is already started, and reads a script when told to.
package bash

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/rung/rung/tiers"
)

//go:embed runner.sh
var runner string

//go:embed session.sh
var files embed.FS

// Files go in the runner's folder.
func Files() fs.FS { return files }

// Command starts a runner that will find its script in dir. On descriptor 3
// it says that it is ready, and takes the line "reseed" or "run", or one from Keep.
func Command(dir string) []string { return []string{"bash", "-c", runner, "main.sh", dir} }

// Stage puts a script in dir, with its arguments and further environment.
func Stage(dir string, code []byte, args []string, env map[string]string) error {
	return stage(dir, settings(args, env), "cd "+tiers.Workspace+"; unset OLDPWD; shopt -s sourcepath; ", code)
}

// Keep gives the line that makes a runner a session's shell, which starts in dir and finds its cells in folder.
func Keep(folder, dir string) []byte {
	return fmt.Appendf(nil, "keep %s %s\n", folder, strings.ReplaceAll(quote(dir), "\n", `'$'\n''`))
}

// Cell is a script for a session's shell.
type Cell struct {
	Number      int
	Code        []byte
	Args, Unset []string
	Env         map[string]string
	// Stdin is a file's path, or empty.
	Stdin string
}

// StageCell puts a cell in folder, and gives the line that runs it.
func StageCell(folder string, c Cell) ([]byte, error) {
	var unset strings.Builder
	for _, name := range c.Unset {
		unset.WriteString("builtin unset -v " + quote(name) + " 2>/dev/null\n")
	}
	line := fmt.Appendf(nil, "cell %d %s\n", c.Number, c.Stdin)
	return line, stage(folder, unset.String()+settings(c.Args, c.Env), "__rung_enter; ", c.Code)
}

func settings(args []string, env map[string]string) string {
	var text strings.Builder
	for name, value := range env {
		text.WriteString("export " + quote(name+"="+value) + " 2>/dev/null\n")
	}
	text.WriteString("set --")
	for _, arg := range args {
		text.WriteString(" " + quote(arg))
	}
	return text.String()
}

// The runner is in dir when it opens the script. The way back shares the first line, so that line numbers hold.
func stage(dir, settings, back string, code []byte) error {
	script := append([]byte(back), code...)
	return errors.Join(os.WriteFile(dir+"/settings.sh", []byte(settings), 0o644), os.WriteFile(dir+"/main.sh", script, 0o644))
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
