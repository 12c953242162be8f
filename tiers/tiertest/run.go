// Package tiertest is the one suite that every rung must pass.
package tiertest

import (
	"cmp"
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
	"github.com/rung/rung/tiers"
)

// Patience is how long a test waits for anything. It is far above need, since
// tests share their cores with emulated machines.
const Patience = 5 * time.Minute

// Missing ends a test whose rung this host lacks: in CI it fails, and elsewhere it skips.
func Missing(t testing.TB, why error) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("a rung is missing: %v", why)
	}
	t.Skipf("a rung is missing: %v", why)
}

// Patient lifts the request's unset timeouts to Patience.
func Patient(request api.RunRequest) api.RunRequest {
	request.Limits = request.Limits.Or(api.Limits{TimeoutMS: Patience.Milliseconds(), QueueTimeoutMS: Patience.Milliseconds()})
	return request
}

// Prepare turns a request into what a rung takes.
func Prepare(request api.RunRequest) (tiers.Spec, *tiers.Program) {
	program := &tiers.Program{
		Language: api.CanonicalLanguage(request.Language),
		Code:     []byte(strings.TrimPrefix(request.Code, "\uFEFF")),
		Stdin:    []byte(request.Stdin), Args: request.Args, Env: request.Env,
	}
	for _, f := range request.Files {
		program.Files = append(program.Files, tiers.File{Path: f.Path, Data: []byte(f.Content), ReadOnly: f.ReadOnly})
	}
	spec := tiers.Spec{
		Tenant: cmp.Or(request.User, "test"), Language: program.Language, Image: cmp.Or(request.Image, api.DefaultImage),
		Limits: Patient(request).Limits.Or(api.DefaultLimits()),
	}
	for _, module := range []string{"numpy", "pandas", "matplotlib"} {
		if strings.Contains(request.Code, "import "+module) {
			spec.Imports = append(spec.Imports, module)
		}
	}
	return spec, program
}

// Try runs a request in a fresh sandbox of the tier. The request's user stands for its tenant.
func Try(ctx context.Context, tier tiers.Tier, request api.RunRequest) (*api.RunReply, error) {
	spec, program := Prepare(request)
	sandbox, err := tier.Acquire(ctx, spec)
	if err != nil {
		return nil, err
	}
	defer sandbox.Release()
	sink := tiers.NewCollector(spec.Limits.OutputBytes)
	outcome, err := sandbox.Exec(ctx, program, sink)
	if err != nil {
		return nil, err
	}
	reply := sink.Reply(outcome)
	reply.Tier, reply.Route.Runtime, reply.Route.Warm = tier.Name(), sandbox.Info().Runtime, sandbox.Info().Warm
	return reply, nil
}

// Run is Try for a request that must give a result.
func Run(t testing.TB, tier tiers.Tier, request api.RunRequest) *api.RunReply {
	t.Helper()
	reply, err := Try(t.Context(), tier, request)
	if err != nil {
		t.Fatalf("%.200s\n: %v", request.Code, err)
	}
	return reply
}
