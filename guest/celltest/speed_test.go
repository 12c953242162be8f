package celltest_test

import (
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/gvisor/gvisortest"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/tiers/tiertest"
)

func BenchmarkCell(b *testing.B) {
	box := tiertest.OpenSession(b, gvisortest.New(b).(tiers.Keeper), api.Limits{})
	for language, code := range map[string]string{api.Python: "print(1)", api.JavaScript: "console.log(1)", api.Bash: "echo 1"} {
		request := api.RunRequest{Language: language, Code: code}
		box.Expect(b, request, "1")
		b.Run(language, func(b *testing.B) {
			for b.Loop() {
				box.Expect(b, request, "1")
			}
		})
	}
}
