package librechat

import (
	"testing"

	"github.com/rung/rung/api"
)

func TestAChartThatWasSavedIsNotSentTwice(t *testing.T) {
	first, second := api.Bundle{"image/png": "YQ==", "text/plain": "<Figure>"}, api.Bundle{"image/png": "Yg=="}
	for _, c := range []struct {
		shown []api.Bundle
		saved string
		want  int
	}{
		{[]api.Bundle{first}, "data.csv", 1},
		{[]api.Bundle{first}, "plot.PNG", 0},
		{[]api.Bundle{first, first}, "data.csv", 1},
		{[]api.Bundle{first, second}, "plot.png", 2},
		{[]api.Bundle{{"image/svg+xml": "<svg/>"}, {"image/png": "not base64"}}, "data.csv", 1},
	} {
		ran := &api.RunReply{Results: c.shown, Files: []api.OutputFile{{Path: c.saved}}}
		if got := figuresOf(ran); len(got) != c.want || replyOf(ran, api.Limits{}).Stdout != "" {
			t.Errorf("%+v gave %v", c, got)
		}
	}
}

func TestKillsAndDenialsAreTold(t *testing.T) {
	ran := &api.RunReply{Status: api.StatusMemoryLimit, Stderr: "last words", Denied: []api.Denial{{Host: "a.invalid:443", Message: "not allowed"}}}
	want := "last words\nrung: ran out of memory at 64 MiB, and was killed; hold less data at once\n" + ran.Denied[0].Line()
	if got := replyOf(ran, api.Limits{MemoryMB: 64}).Stderr; got != want {
		t.Errorf("got %q", got)
	}
}
