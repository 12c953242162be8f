package compat_test

import (
	"maps"
	"sync"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/tiers/tiertest"
)

// grade sends the fields that verl does.
func (c caller) grade(code string, more fields) answer {
	c.Helper()
	seconds := tiertest.Patience.Seconds()
	body := fields{
		"compile_timeout": seconds, "run_timeout": seconds, "code": code, "stdin": nil,
		"memory_limit_MB": 1024, "language": "python", "files": fields{}, "fetch_files": []string{},
	}
	maps.Copy(body, more)
	return c.call("POST /run_code", body)
}

// byName is like verl's wrapper for a test that calls a function.
const byName = `import traceback, json, sys
from string import *
from re import *
from datetime import *
from collections import *
from heapq import *
from bisect import *
from copy import *
from math import *
from random import *
from statistics import *
from itertools import *
from functools import *
from operator import *
from io import *
from sys import *
from json import *
from builtins import *
from typing import *

def middle(values: List[int], by: int): return median(values) * by

print(json.dumps(middle(*map(json.loads, sys.stdin.read().split("\n")))))
`

func sandboxFusion(t *testing.T, server *servertest.Server) {
	join := func(tenant api.TenantRequest, key api.KeyRequest) caller {
		return caller{T: t, base: server.URL + "/compat/sandboxfusion/key/" + server.Tenant(t, tenant, key)}
	}
	c := join(api.TenantRequest{Name: "verl"}, api.KeyRequest{})

	c.grade(byName, fields{"stdin": "[1, 5, 9]\n2"}).on(api.Wasm).is(200, fields{
		"status": "Success", "compile_result": nil, "run_result.status": "Finished", "run_result.return_code": 0.0, "run_result.stdout": "10\n",
	})
	c.grade("", nil).is(200, fields{"status": "Success", "run_result.stdout": ""})
	c.grade("console.log(6 * 7)", fields{"language": "nodejs"}).is(200, fields{"run_result.stdout": "42\n"})
	c.grade("assert 1 == 2", nil).is(200, fields{
		"status": "Failed", "run_result.status": "Finished", "run_result.return_code": 1.0, "run_result.stderr": part("AssertionError"),
	})
	c.grade("while True: pass", fields{"run_timeout": 0.05}).on(api.GVisor).is(200, fields{
		"status": "Failed", "run_result.status": "TimeLimitExceeded", "run_result.return_code": nil,
	})

	c.grade(`open("out", "wb").write(open("in/bytes", "rb").read()[::-1]); open("text", "w").write("é")`, fields{
		"files": fields{"in/bytes": inBase64("\x00\xff"), "none": nil}, "fetch_files": []string{"./out", "text", "in/bytes", "none"},
	}).is(200, fields{"status": "Success", "files.text": inBase64("é"), "files.in/bytes": inBase64("\x00\xff"), "files.none": nil})
	c.grade(`open("out", "wb").write(b"\xff\0")`, fields{"fetch_files": []string{"out"}}).is(200, fields{"files.out": inBase64("\xff\x00")})
	c.grade("ln -s a link", fields{"language": "bash", "fetch_files": []string{"link"}}).is(200, fields{"status": "SandboxError", "message": part("link")})

	for words, body := range map[part]fields{
		"fetch_files":     {"fetch_files": []string{"../out"}},
		"run_timeout":     {"run_timeout": 1e300},
		"memory_limit_MB": {"memory_limit_MB": 1 << 20},
		"code":            {"code": nil},
		"stdin":           {"stdin": 5},
		`"python"`:        {"language": "cpp"},
	} {
		c.grade("1", body).is(400, fields{"status": "SandboxError", "message": words})
	}

	tight := join(api.TenantRequest{Name: "verl-tight", Quotas: &api.Quotas{ConcurrentRuns: 1}}, api.KeyRequest{Defaults: api.Defaults{Limits: api.Limits{OutputBytes: 100}}})
	for _, wordy := range []string{"print('a' * 200)", "while True: print('a' * 200)"} {
		tight.grade(wordy, nil).is(200, fields{"status": "SandboxError", "message": part("output_bytes")})
	}
	var graders sync.WaitGroup
	for range 4 {
		graders.Go(func() { tight.grade("import time; time.sleep(0.05)", nil).is(200, fields{"status": "Success"}) })
	}
	graders.Wait()
}
