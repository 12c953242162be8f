// Command rung is Rung's server and its command line.
package main

import (
	"os"

	"github.com/rung/rung/cmd/rung/internal/cli"
	"github.com/rung/rung/wasm"
)

func main() {
	wasm.ServeIfWorker()
	os.Exit(cli.Main(os.Args[1:]))
}
