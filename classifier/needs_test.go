package classifier

import (
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

// predicts checks programs against the module that each surely needs, or "".
func predicts(t *testing.T, language string, programs map[string][]string) {
	t.Helper()
	for want, sources := range programs {
		for _, code := range sources {
			if got := Predict(&api.RunRequest{Language: language, Code: code}).Linux; strings.TrimPrefix(got, "the module ") != want {
				t.Errorf("%q needs %q, want %q", code, got, want)
			}
		}
	}
}

var pythonPrograms = map[string][]string{
	"numpy": {
		"import numpy", "import os, numpy.linalg as la", "from numpy.linalg import (\n  inv,\n)", "x = 1; import numpy",
		"import os\r\nimport numpy\r\n", "import os, \\\n  numpy", "import os, \\\r\n  numpy", "def f():\n  pass\n\nimport numpy",
		"x = '#'  # it's\nimport numpy", "'''a ' \\''' b'''\nimport numpy", "x = {\n1: 2}\nimport numpy", "f'{d['a']}'\nimport numpy",
	},
	"subprocess": {"import subprocess as sp"},
	"yaml":       {"import yaml", "#!/usr/bin/python\n\"\"\"Doc.\"\"\"\nfrom __future__ import annotations\n\nimport os\nimport yaml"},
	"": {
		"", "import", "from", "import os.path, json as numpy", "from os import socket", "from . import numpy", "from .numpy import x",
		"import threading, zoneinfo, sqlite3, _thread", "# import numpy", "s = '''\nimport numpy\n'''", "s = 'a\\\nimport numpy'",
		"s = 'a; import numpy'", "try:\n  import numpy\nexcept ImportError:\n  pass", "if x: import numpy", "if x: pass; import numpy",
		"def f():\n\timport numpy", "def f():\n  x = 1; import numpy", "def f():\n  x = (yield\nfrom numpy)\nimport os", "important = numpy",
		"open('helper.py', 'w').write('x = 1')\nimport helper", "import sys\nsys.path.append('lib')\nimport helper",
	},
}

var javaScriptPrograms = map[string][]string{
	"net": {
		"import net from 'net'", `import {a, b as c} from "node:net";`, "import 'net'", "export * from 'net'", "require('net').connect()",
		"const net = require('net')", "const fs = require('fs')\nconst {a = 1, b} = require('node:net')", "var a = 1; var n = require('net');",
		"const r = /['`]/; const n = require('net')", "const t = `a${`b${1}`}'`; import 'net'", "x = a / 2; require('net') // /",
	},
	"lodash": {"import _ from 'lodash/fp'"},
	"": {
		"", "import", "require(", "import fs from 'node:fs/promises'", "const a = require('assert/strict')", "import './a.js'", "require('/workspace/a')",
		"// import 'net'", "/* import 'net' */", "s = \"import 'net'\"", "s = `\nimport 'net'\n`", "r = /;require('net')/", "s = `${x && require('net')}`",
		"try { const n = require('net') } catch {}", "if (x) require('net')", "if (x) var n = require('net')", "const n = x && require('net')",
		"const f = () => require('net')", "let n\nif (x) n = require('net')", "let n; if (x) n = require('net')", "const n = x.require('net')",
		"const n = require('net' + x)", "await import('net').catch(() => {})", "Array.from('net')", "import x from 'data:text/javascript,1'",
	},
}

func TestPythonImports(t *testing.T)     { predicts(t, api.Python, pythonPrograms) }
func TestJavaScriptImports(t *testing.T) { predicts(t, api.JavaScript, javaScriptPrograms) }

func TestTypeScriptMayDropAnImport(t *testing.T) {
	predicts(t, api.TypeScript, map[string][]string{
		"net": {"import 'net'", "const n: any = require('net')"},
		"":    {"import type {Socket} from 'net'", "import {Socket} from 'net'; let s: Socket"},
	})
}

func TestNeedsBeyondTheCode(t *testing.T) {
	file := func(path string) []api.InputFile { return []api.InputFile{{Path: path}} }
	for _, c := range []struct {
		req  api.RunRequest
		want string
	}{
		{api.RunRequest{Language: "python", Code: "import helper", Files: file("/workspace/helper.py")}, ""},
		{api.RunRequest{Language: "python", Code: "import pkg.a", Files: file("pkg/a.py")}, ""},
		{api.RunRequest{Language: "python", Code: "import helper, numpy", Files: file("helper.py")}, "the module numpy"},
		{api.RunRequest{Language: "python", Code: "import numpy", Files: file("numpy.csv")}, "the module numpy"},
		{api.RunRequest{Language: "python", Code: "import helper", Env: map[string]string{"PYTHONPATH": "a.zip"}}, ""},
		{api.RunRequest{Language: "javascript", Code: "require('pad')", Files: file("node_modules/pad/index.js")}, ""},
		{api.RunRequest{Language: "bash"}, "the language bash"},
		{api.RunRequest{Language: "python", Image: "default", Network: &api.Network{}}, ""},
		{api.RunRequest{Language: "python", Image: "gcc"}, "the image gcc"},
		{api.RunRequest{Language: "python", Network: &api.Network{Allow: []string{"example.com"}}}, "the network"},
		{api.RunRequest{Language: "python", Packages: []string{"rich"}}, "packages installed"},
		{api.RunRequest{Language: "python", Session: "s"}, "a session"},
	} {
		if got := Predict(&c.req); got.Linux != c.want || got.WasmOnly {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestImportsIncludeTheUnsure(t *testing.T) {
	got := Predict(&api.RunRequest{Language: api.Python, Code: "import os.path, os\ndef f():\n  from pandas import a\ntry: import scipy"})
	if !slices.Equal(got.Imports, []string{"os", "pandas", "scipy"}) || got.Linux != "" {
		t.Errorf("got %+v", got)
	}
}

// A scanner that went back over its input would take hours on these.
func TestScannersGetThroughTheLargestOddPrograms(t *testing.T) {
	for _, piece := range []string{"(", "`${", "/[", "/*", "'\\", "\"\"\"", "import a,", "\\", "require('a');"} {
		code := "import os\n" + strings.Repeat(piece, 1<<20/len(piece))
		if py, js := scanPython(code), scanJavaScript(code, false); py.all[0] != "os" || len(js.all) > 1 {
			t.Errorf("%q: got %v and %v", piece, py, js)
		}
	}
}

func FuzzScanners(f *testing.F) {
	for _, programs := range []map[string][]string{pythonPrograms, javaScriptPrograms} {
		for _, sources := range programs {
			for _, code := range sources {
				f.Add(code)
			}
		}
	}
	f.Fuzz(func(t *testing.T, code string) {
		for _, found := range []imports{scanPython(code), scanJavaScript(code, false)} {
			for _, name := range slices.Concat(found.all, found.lacking) {
				if !strings.Contains(code, name) || strings.ContainsAny(name, " \n'\"/") || len(found.all) > maxImports {
					t.Fatalf("found %+v", found)
				}
			}
		}
		inert := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "`", "\\`", "$", `\$`).Replace(code)
		if py, js := scanPython(`"""`+inert+"\"\"\"\nimport z"), scanJavaScript("`"+inert+"`;import 'z'", false); !slices.Equal(py.all, []string{"z"}) || !slices.Equal(js.all, py.all) {
			t.Fatalf("after a string, found %+v and %+v", py, js)
		}
	})
}
