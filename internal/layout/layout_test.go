// Package layout holds the test of which package may import which.
package layout

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rung/rung/"

// order lists the top folders. Each may import only itself and those after it.
var order = []string{
	"cmd", "gateway", "dispatch", "session", "cluster", "classifier", "wasm", "gvisor", "microvm",
	"warmpool", "egress", "tenants", "image", "store", "guest", "tiers", "client", "internal", "api",
}

// forbidden says why a package may not import another, or "" if it may.
func forbidden(from, to string) string {
	top := func(path string) string { return strings.Split(strings.TrimPrefix(path, module), "/")[0] }
	rung := func(path string) bool { return slices.Contains([]string{"wasm", "gvisor", "microvm"}, top(path)) }
	switch {
	case top(from) == "bench" || top(from) == "soak" || top(from) == "deploy" || strings.HasSuffix(from, "test"):
		return ""
	case strings.Contains(to, "gofiber/") || strings.Contains(to, "valyala/fasthttp"):
		if top(from) != "gateway" {
			return "only gateway uses Fiber, so that it can be replaced"
		}
	case to == "testing" || strings.HasPrefix(to, module) && strings.HasSuffix(to, "test"):
		return "test code stays out of the programs"
	case !strings.HasPrefix(to, module):
		return ""
	case !slices.Contains(order, top(from)) || !slices.Contains(order, top(to)):
		return "every top folder has a place in the order"
	case rung(from) && rung(to) && top(from) != top(to):
		return "no rung depends on another"
	case slices.Index(order, top(to)) < slices.Index(order, top(from)):
		return "imports point down the order"
	}
	return ""
}

func TestImportsPointDown(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil || !strings.Contains(string(out), module+"tiers ") {
		t.Fatalf("go list gave %q, %v", out, err)
	}
	for line := range strings.Lines(string(out)) {
		paths := strings.Fields(line)
		for _, to := range paths[1:] {
			if why := forbidden(paths[0], to); why != "" {
				t.Errorf("%s imports %s: %s", paths[0], to, why)
			}
		}
	}
}

func TestTheRulesRefuseWhatTheyShould(t *testing.T) {
	for from, to := range map[string]string{
		"store": module + "tenants", "wasm": module + "gvisor/runsc", "dispatch": "github.com/gofiber/fiber/v2",
		"gateway": module + "tiers/tiertest", "utils": module + "api",
	} {
		if forbidden(module+from, to) == "" {
			t.Errorf("%s may import %s", from, to)
		}
	}
}
