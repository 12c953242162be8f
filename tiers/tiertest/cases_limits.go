package tiertest

import "github.com/rung/rung/api"

func limitCases() []Case {
	// These print nothing, as a loaded host may not have started them in time. Conform shows that output is kept.
	brief, timeout := api.Limits{TimeoutMS: 500}, Want{Status: api.StatusTimeout}
	small, outOfMemory := api.Limits{MemoryMB: 192}, Want{Status: api.StatusMemoryLimit}
	return []Case{
		{Name: "an endless loop", Request: within(brief, python("while True: pass")), Want: timeout},
		{Name: "an endless regular expression", Request: within(brief, python("import re\nre.match('(a+)+$', 'a' * 80 + 'b')")), Want: timeout},
		{Name: "a long sleep", Request: within(brief, python("import time\ntime.sleep(1000)")), Want: timeout},
		{Name: "an endless loop in JavaScript", Request: within(brief, javaScript("for (;;) {}")), Want: timeout},
		{
			Name: "a flood of output", Request: within(api.Limits{OutputBytes: 32 << 10}, python("print('head')\nwhile True: print('w' * 5000)")),
			Want: Want{Status: api.StatusOutputLimit, Truncated: true, StdoutStart: "head\nwww"},
		},
		{
			Name: "long output keeps its head and tail", Request: within(api.Limits{OutputBytes: 1024}, python("import sys\nprint('head', 'w' * 5000, 'tail', file=sys.stderr)")),
			Want: Want{Truncated: true, StderrHas: "www tail\n"},
		},
		{
			Name: "a memory hog", Request: within(small, python("print('start')\nkept = []\nwhile True: kept.append(b'y' * 8_000_000 + b'z')")),
			Want: Want{Status: api.StatusMemoryLimit, Stdout: "start\n"},
		},
		{
			Name: "a memory hog in JavaScript", Request: within(small, javaScript("const kept = []\nfor (;;) kept.push(new Uint8Array(8e6).fill(1))")),
			Want: outOfMemory,
		},
	}
}
