package librechat_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
	"github.com/rung/rung/store/redistest"
)

// patiently repeats a call while a peer is out of sight, as it can be for a while on a busy host.
func patiently(t *testing.T, send func() answer) (got answer) {
	t.Helper()
	until(t, "the peer was reached", func() bool {
		got = send()
		return got.status != 503 && !strings.Contains(got.body, "try again") && !strings.Contains(got.body, "no allowed rung")
	})
	return got
}

func TestFilesAreReachedFromAnyNode(t *testing.T) {
	redis, data := redistest.Start(t), t.TempDir()
	start := func(zone string) *servertest.Server {
		return servertest.Start(t, servertest.Options{Tiers: []api.Tier{api.Wasm}, DataDir: filepath.Join(data, zone), Env: []string{
			"RUNG_REDIS_URL=" + redis.URL(), "RUNG_CLUSTER_KEY=" + strings.Repeat("c", 32), "RUNG_NODE=" + zone, "RUNG_ZONE=" + zone, "RUNG_FILES_MAX_MB=1",
		}})
	}
	ask := func(a app, route string) answer { return patiently(t, func() answer { return a.send(route, nil) }) }
	run := func(a app, code string, files ...ref) answer {
		return patiently(t, func() answer { return a.exec("py", code, files...) })
	}
	public := start("public")
	ann := newApp(t, public, "acme", newEd25519())
	shared := ann.with(public.Tenant(t, api.TenantRequest{Name: "shared", Tenancy: api.TenancyMulti}, api.KeyRequest{}))
	must(public.Admin.PatchSettings(t.Context(), api.SettingsRequest{Zoning: new(true)}))
	shared.post("/upload", form("@a", "")).is(503, "belong on a private node")
	own := ann.upload("kind", "user", "id", "ann", "@a.bin", "\x00\xff")

	private := start("private")
	ann = ann.at(private)
	ask(ann, "GET "+own.object()).is(200, `"size":2`)
	ask(ann.as("bob"), "GET /download/"+own.path()).is(404)
	made := decoded[ran](run(ann, "with open('b.bin', 'wb') as f: f.write(open('a.bin', 'rb').read() * 2)", own))
	if len(made.Files) != 2 || made.Files[0].Inherited || !made.Files[1].Inherited {
		t.Fatalf("got %+v", made)
	}
	ask(ann, "GET /download/"+made.Files[0].path()).is(200, "\x00\xff\x00\xff")
	run(ann, "with open('big', 'w') as f: f.write('x' * 3 * 2**20)").is(200, "was not kept", "RUNG_FILES_MAX_MB")
	ask(ann, "DELETE /files/"+own.path())
	ask(ann, "GET /download/"+own.path()).is(404)

	kept := decoded[struct {
		ref
		Files []struct{ FileID string }
	}](patiently(t, func() answer { return shared.post("/upload/batch", form("@a", "first", "@b", "second")) }))
	secret := ref{ID: kept.Files[1].FileID, Name: "b", Old: kept.Old}
	private.Stop()
	shared.send("GET /download/"+secret.path(), nil).is(503, "node that keeps the file")
	shared.exec("py", "print(1)", secret).is(200, `"stdout":"1\n"`, "node that keeps the file")
	start("private")
	ask(shared, "GET /download/"+secret.path()).is(200, "second")
}
