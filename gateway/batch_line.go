package gateway

import (
	"errors"
	"strings"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gateway/internal/strictjson"
)

var aboutALine = strings.NewReplacer("the body", "the line", "line 1, column", "column", "in each request", "on each line")

// ParseRun reads a line of JSON Lines as one of a batch's runs, just as strictly as the server would.
func ParseRun(line []byte) (run api.BatchRun, err error) {
	err = strictjson.Unmarshal(line, &run)
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		message, _, _ := strings.Cut(refusal.Message, "; check the shell's quoting")
		return run, errors.New(aboutALine.Replace(message))
	}
	return run, err
}
