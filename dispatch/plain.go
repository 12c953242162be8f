package dispatch

import (
	"slices"
	"strings"

	"github.com/rung/rung/api"
)

// A need can quote the program: a path, a module's name, or any text that it
// cares to pass. So a record holds only words that are listed here.
var (
	// needLeads are what comes before a need, in a reason.
	needLeads = []string{"the program needs ", "climbed before, needing "}

	plainNeeds = []string{
		"the network", "secrets", "packages installed", "a session", "time zones", "64-bit hashes", "a 64-bit word",
		"a 64-bit address space", "a deeper stack", "more open files", "more than 2 GiB of memory", "the language " + api.Bash,
	}
	plainModules = strings.Fields(`
		numpy pandas matplotlib scipy sklearn sympy seaborn statsmodels PIL openpyxl requests yaml torch
		asyncio ctypes multiprocessing socket sqlite3 ssl subprocess threading child_process crypto http https net worker_threads`)
	// needKinds maps how a need starts to what is said of it.
	needKinds = [][2]string{
		{"the module ", "a module"}, {"the image ", "another image"}, {"the language ", "another language"},
		{"the path ", "a path outside the workspace"}, {"a system call ", "a system call"},
		{"a native interpreter", "a native interpreter"}, {"Node", "a part of Node"}, {"Intl", "Intl"},
	}
)

// plainNeed says what kind of need it is, without quoting the program.
func plainNeed(need string) string {
	if module, ok := strings.CutPrefix(need, "the module "); ok && slices.Contains(plainModules, module) || slices.Contains(plainNeeds, need) {
		return need
	}
	for _, kind := range needKinds {
		if strings.HasPrefix(need, kind[0]) {
			return kind[1]
		}
	}
	return "something"
}

// plainReasons returns the reasons with every need made plain. It leaves its argument alone.
func plainReasons(reasons []string) []string {
	const tail = ", which Wasm lacks"
	for i, reason := range reasons {
		// The first lead is Rung's own. The program may have written later ones.
		start := len(reason)
		for _, lead := range needLeads {
			if at := strings.Index(reason, lead); at >= 0 {
				start = min(start, at+len(lead))
			}
		}
		if start < len(reason) {
			reasons = slices.Clone(reasons)
			reasons[i] = reason[:start] + plainNeed(strings.TrimSuffix(reason[start:], tail)) + tail
		}
	}
	return reasons
}
