// Command rung-guest is PID 1 of a Linux sandbox. Rung starts it there; it is of no use on a host.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rung/rung/guest/agent"
	"github.com/rung/rung/guest/agent/vm"
)

func main() {
	agent.ConfineIfAsked()
	vm.ServeIfInit()
	if len(os.Args) != 2 || os.Args[1] != "serve" {
		fmt.Fprintln(os.Stderr, "rung-guest runs inside Rung's sandboxes. Keep it beside rung, and run that.")
		os.Exit(2)
	}
	if err := agent.Serve(agent.Options{Accept: agent.Inherited()}); !errors.Is(err, io.EOF) {
		fmt.Fprintln(os.Stderr, "rung-guest:", err)
		os.Exit(1)
	}
}
