package celltest_test

import (
	"slices"
	"testing"
	"time"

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
			var times []time.Duration
			cpu := box.CPU()
			for b.Loop() {
				began := time.Now()
				box.Expect(b, request, "1")
				times = append(times, time.Since(began))
			}
			slices.Sort(times)
			b.ReportMetric(float64(times[b.N/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64((box.CPU()-cpu).Microseconds())/float64(b.N), "sandbox-cpu-µs/op")
		})
	}
}
