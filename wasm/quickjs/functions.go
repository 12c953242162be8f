package quickjs

import (
	"bytes"
	"encoding/json"
	"maps"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/wasm/wasi"
)

// function is a member of the prelude's host object, which host.d.ts declares.
// It borrows its arguments, and returns a new value, or thrown.
type function struct {
	params handle
	call   func(v *vm, a arguments) handle
}

// thrown passes the engine's pending exception on to the caller.
const thrown handle = 0

const (
	maxNeedBytes = 200
	maxSleep     = 1000 * time.Hour
)

var functions = map[string]function{
	"need": {1, does(func(v *vm, a arguments) {
		what := v.text(a[0])
		need(tiers.Text([]byte(what[:min(len(what), maxNeedBytes)])))
	})},
	"exit":  {1, does(func(v *vm, a arguments) { wasi.Abort(wasi.End{ExitCode: int(v.number(a[0])) & 0xff}) })},
	"write": {2, does(write)},
	"result": {1, does(func(v *vm, a arguments) {
		v.in.System.Host.Result(api.Bundle{"text/plain": v.text(a[0])})
	})},
	"exception": {3, does(func(v *vm, a arguments) {
		v.ending.Exception = &api.Exception{Name: v.text(a[0]), Message: v.text(a[1]), Traceback: v.text(a[2])}
	})},
	"now": {0, func(v *vm, _ arguments) handle {
		return v.newNumber(float64(v.in.System.Elapsed()) / float64(time.Millisecond))
	}},
	"sleep": {1, does(func(v *vm, a arguments) {
		v.in.System.Sleep(time.Duration(min(v.number(a[0])*float64(time.Millisecond), float64(maxSleep))))
	})},
	"settings": {0, settings},
	"stdin":    {1, readStdin},

	"evaluate":      {2, evaluate},
	"drain":         {0, drain},
	"rejection":     {0, oldestRejection},
	"className":     {1, className},
	"promiseResult": {1, func(v *vm, a arguments) handle { return v.call("qjs_promise_result", a[0]) }},
	"promiseState":  {1, func(v *vm, a arguments) handle { return v.newNumber(float64(v.call("qjs_promise_state", a[0]))) }},
	"proxyTarget":   {1, proxyTarget},
	"encode":        {1, func(v *vm, a arguments) handle { return v.newBytes([]byte(v.text(a[0]))) }},
	"decode":        {1, decode},

	"readFile":  {1, onFiles(readFile)},
	"writeFile": {3, onFiles(writeFile)},
	"stat":      {1, onFiles(stat)},
	"list":      {1, onFiles(listFolder)},
	"mkdir":     {1, onFiles(mkdir)},
	"unlink":    {1, onFiles(remove(false))},
	"rmdir":     {1, onFiles(remove(true))},
	"rename":    {2, onFiles(rename)},
}

// does makes a function that returns undefined.
func does(action func(v *vm, a arguments)) func(*vm, arguments) handle {
	return func(v *vm, a arguments) handle {
		action(v, a)
		return v.undefined()
	}
}

func write(v *vm, a arguments) {
	fd := 1
	if v.number(a[0]) == 2 {
		fd = 2
	}
	v.view(a[1], func(p []byte) { v.in.System.Host.Write(fd, p) })
}

func (v *vm) newJSON(value any) handle {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return v.newString(text)
}

func settings(v *vm, _ arguments) handle {
	env := tiers.BaseEnv()
	maps.Copy(env, v.program.Env)
	return v.newJSON(map[string]any{"args": v.program.Args, "env": env})
}

func readStdin(v *vm, a arguments) handle {
	rest := v.in.System.Stdin
	size := max(0, min(int(v.number(a[0])), len(rest)))
	v.in.System.Stdin = rest[size:]
	return v.newBytes(rest[:size])
}

func evaluate(v *vm, a arguments) handle {
	value := v.evaluate(v.text(a[0]), v.text(a[1]))
	if v.failed(value) {
		v.call("free", value)
		return thrown
	}
	return value
}

func drain(v *vm, _ arguments) handle {
	for {
		switch status := int32(v.call("qjs_execute_pending_job")); {
		case status < 0:
			return thrown
		case status == 0:
			return v.undefined()
		}
	}
}

func className(v *vm, a arguments) handle { return v.call("qjs_get_class_name", a[0]) }

func proxyTarget(v *vm, a arguments) handle {
	if v.call("qjs_is_proxy", a[0]) == 0 {
		return v.undefined()
	}
	target := v.call("qjs_get_proxy_target", a[0])
	if v.failed(target) {
		need("Node's view of a revoked proxy")
	}
	return target
}

func decode(v *vm, a arguments) handle {
	var text []byte
	v.view(a[0], func(p []byte) { text = bytes.Clone(decoded(p)) })
	return v.newString(text)
}
