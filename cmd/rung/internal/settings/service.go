package settings

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// serviceFile holds the settings of rung.service, over the two that its unit gives.
const serviceFile = "/etc/rung/rung.env"

var (
	serviceFolders  = map[string]string{"RUNG_DATA_DIR": "/var/lib/rung/data", "RUNG_CACHE_DIR": "/var/lib/rung/cache"}
	servicePrograms = []string{"/usr/bin/rung", "/usr/local/bin/rung"}
)

// OfService says whether this is the program of an installed service, and no other data folder was asked for.
func OfService() bool {
	self, _ := os.Executable()
	if os.Getenv("RUNG_DATA_DIR") != "" || !slices.Contains(servicePrograms, self) {
		return false
	}
	_, err := os.Stat(serviceFile)
	return !errors.Is(err, fs.ErrNotExist)
}

// joinService gives root the service's settings, so that its commands act on that server.
func joinService() error {
	if os.Geteuid() != 0 || !OfService() {
		return nil
	}
	text, err := os.ReadFile(serviceFile)
	if err != nil {
		return fmt.Errorf("reading the service's settings: %w", err)
	}
	fillEnvironment(string(text))
	return nil
}

// fillEnvironment sets what isn't set yet from an environment file, of one NAME=value on a line.
func fillEnvironment(text string) {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, ok := strings.Cut(strings.TrimSpace(line), "=")
		if !ok || strings.ContainsAny(name, "#;") {
			continue
		}
		value = strings.TrimSpace(value)
		if n := len(value); n > 1 && value[0] == value[n-1] && strings.ContainsAny(value[:1], `"'`) {
			value = value[1 : n-1]
		}
		values[strings.TrimSpace(name)] = value
	}
	for _, layer := range []map[string]string{values, serviceFolders} {
		for name, value := range layer {
			if os.Getenv(name) == "" {
				_ = os.Setenv(name, value)
			}
		}
	}
}
