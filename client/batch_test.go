package client_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/client"
)

func ExampleClient_Batch() {
	c, err := client.New(os.Getenv("RUNG_URL"), os.Getenv("RUNG_API_KEY"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	request := api.BatchRequest{
		Base: api.RunRequest{Code: "print(int(input()) ** 2)"},
		Runs: []api.BatchRun{{Stdin: new("3")}, {Stdin: new("4")}, {Language: "cobol"}},
	}
	err = c.Batch(context.Background(), request, func(line api.BatchLine) error {
		if line.Error != nil {
			fmt.Println(line.Index, line.Error.Code)
		} else {
			fmt.Print(line.Index, " ", line.Stdout)
		}
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// 0 9
	// 1 16
	// 2 invalid_request
}

func TestABatchEndsWellOnlyWithALineForEachRun(t *testing.T) {
	const first = `  {"index": 1, "status": "ok", "later": 1}` + "\n"
	for rest, words := range map[string]string{
		` {"index": 0, "error": {"code": "internal"}}` + "\n": "<nil>",
		"":                   "after 1 of 2 runs: unexpected EOF",
		`{"index": 0, "stat`: "unexpected EOF",
		first:                "index 1, which isn't awaited",
		`{"status": "ok"}`:   "isn't awaited",
		`{"index": 0}`:       "neither a status nor an error",
	} {
		c := answering(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/x-ndjson")
			_, _ = io.WriteString(w, first+rest)
		})
		err := c.Batch(t.Context(), api.BatchRequest{Runs: make([]api.BatchRun, 2)}, func(api.BatchLine) error { return nil })
		if !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%q gave %v, want %q", rest, err, words)
		}
	}
}
