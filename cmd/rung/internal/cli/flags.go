package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/rung/rung/api"
)

// limitFlags sets limits from flags. One that isn't given stays zero, for the server to fill.
func limitFlags(flags *pflag.FlagSet, l *api.Limits, kind string) {
	flags.Var((*milliseconds)(&l.TimeoutMS), "timeout", kind+" running time, such as 500ms or 2m")
	flags.Int64Var(&l.MemoryMB, "memory-mb", 0, kind+" memory, in MiB")
	flags.Int64Var(&l.OutputBytes, "output-bytes", 0, kind+" the bytes kept of each stream")
	flags.Float64Var(&l.CPUs, "cpus", 0, kind+" CPUs")
	flags.Int64Var(&l.Processes, "processes", 0, kind+" processes and threads")
	flags.Int64Var(&l.WorkspaceMB, "workspace-mb", 0, kind+" the workspace, in MiB")
	flags.Var((*milliseconds)(&l.QueueTimeoutMS), "queue-timeout", kind+" the wait for a sandbox")
}

func authorAndReachFlags(flags *pflag.FlagSet, author *api.Author, reach *api.Reach) {
	flags.StringVar((*string)(author), "author", "", "who wrote the code: trusted, reviewed or model")
	flags.StringVar((*string)(reach), "reach", "", "what data it can touch: none, public, private or secrets")
}

func tenancyFlag(flags *pflag.FlagSet, tenancy *api.Tenancy) {
	flags.StringVar((*string)(tenancy), "tenancy", "", "single, or multi if people who don't trust each other share the hosts")
}

// The directions in which moment counts a duration from now.
const (
	hence = 1
	ago   = -1
)

// moment reads a flag's time, day or duration. It is zero for "".
func moment(flag, text string, direction time.Duration) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if d, err := time.ParseDuration(text); err == nil {
		return time.Now().Add(direction * d), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if at, err := time.Parse(layout, text); err == nil && !at.IsZero() {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s: %q is neither a duration such as 720h nor a time such as 2031-01-31T00:00:00Z", flag, text)
}

// milliseconds is a flag that is written as a duration.
type milliseconds int64

func (m *milliseconds) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Millisecond {
		return errors.New("give at least 1ms, with a unit, such as 500ms, 30s or 2m")
	}
	*m = milliseconds(d.Milliseconds())
	return nil
}

func (m *milliseconds) String() string {
	if *m == 0 {
		return ""
	}
	return (time.Duration(*m) * time.Millisecond).String()
}

func (*milliseconds) Type() string { return "duration" }
