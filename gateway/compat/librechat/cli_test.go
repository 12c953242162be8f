package librechat_test

import (
	"crypto"
	"crypto/x509"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/internal/servertest"
)

func commandLine(t *testing.T, s *servertest.Server) {
	ann, dir, program := newApp(t, s, "operated", nil), t.TempDir(), servertest.Program(t)
	register := func(signer crypto.Signer, args ...string) (key api.Key) {
		public := pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(signer.Public())))
		must(0, os.WriteFile(filepath.Join(dir, "key.pub"), []byte(public), 0o600))
		env := []string{"RUNG_URL=" + s.URL, "RUNG_ADMIN_KEY=" + servertest.AdminKey, "RUNG_DATA_DIR=" + dir, "HOME=" + dir}
		out := servertest.Command(t, dir, env, program, append(args, "--jwt-public-key", "key.pub", "--json")...)
		must(0, json.NewDecoder(strings.NewReader(out[strings.Index(out, "{"):])).Decode(&key))
		return key
	}
	before, after := ann, ann
	before.signer, after.signer = newEd25519(), newEd25519()
	key := register(before.signer, "key", "create", "operated")
	file := before.upload("@a", "kept")
	register(after.signer, "key", "rotate", key.ID)
	before.send("GET /download/"+file.path(), nil).is(401)
	after.send("GET /download/"+file.path(), nil).is(200, "kept")
}
