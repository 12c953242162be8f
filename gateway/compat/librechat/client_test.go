package librechat_test

import (
	"crypto/x509"
	"testing"

	"github.com/rung/rung/internal/servertest"
)

func realClient(t *testing.T, s *servertest.Server) {
	app := newApp(t, s, "real", newEd25519())
	servertest.Node(t, "client/client.js", "LIBRECHAT_CODE_BASEURL="+app.base,
		"CODEAPI_JWT_PRIVATE_KEY="+pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(app.signer))))
}
