package linuxtier

import (
	"testing"
	"time"
)

func TestOneHogCostsOneKill(t *testing.T) {
	judge, now := memoryJudge{limit: 100 << 20}, time.Unix(1, 0)
	for _, step := range []struct {
		what                 string
		after                time.Duration
		programsMB, excessMB int64
		want                 bool
	}{
		{"at the limit", 0, 100, 0, false},
		{"past it", 0, 101, 0, true},
		{"while the hog dies", time.Second, 120, 0, false},
		{"another that stays", deathLag, 120, 0, true},
		{"relieved", 0, 10, 0, false},
		{"files beyond the workspace", 0, 10, 150, true},
		{"a shell to remove them", time.Hour, 20, 150, false},
		{"more files", 0, 10, 250, true},
	} {
		if now = now.Add(step.after); judge.condemns(now, step.programsMB<<20, step.excessMB<<20) != step.want {
			t.Errorf("%s: the verdict isn't %v", step.what, step.want)
		}
	}
}
