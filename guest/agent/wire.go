package agent

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/rung/rung/guest/node"
	"github.com/rung/rung/guest/protocol"
)

const (
	caFile     = runnersDir + "/ca.pem"
	bundleFile = runnersDir + "/ca-bundle.pem"
	// nodeCAVariable adds to Node's roots, where the other variables replace a program's.
	nodeCAVariable = "NODE_EXTRA_CA_CERTS"
)

var (
	proxyVariables  = []string{"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY"}
	bundleVariables = []string{
		"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "PIP_CERT", "AWS_CA_BUNDLE",
		"CARGO_HTTP_CAINFO", "DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS",
	}
	// rootFiles are where Debian and Alpine, Fedora, SUSE and others keep their roots.
	rootFiles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}
)

// wire starts the forwarder if need be, and points it at a tunnel.
func (a *agent) wire(tunnel *protocol.Tunnel, request protocol.Wire) error {
	o := &a.outfit
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.forwarder == nil {
		f, err := startForwarder()
		if err != nil {
			return fmt.Errorf("listening on loopback: %w", err)
		}
		o.forwarder = f
		o.extendLocked("NODE_OPTIONS", "--require="+runnersDir+"/node/"+node.ProxyShim)
	}
	env := map[string]string{}
	maps.Copy(env, request.Env)
	for _, name := range proxyVariables {
		env[name] = "http://" + o.forwarder.address.String()
		env[strings.ToLower(name)] = env[name]
	}
	if len(request.CA) > 0 {
		if err := a.trust(request.CA); err != nil {
			return fmt.Errorf("installing the proxy's certificate: %w", err)
		}
		env[nodeCAVariable] = caFile
		for _, name := range bundleVariables {
			env[name] = bundleFile
		}
	}
	o.wired = env
	o.forwarder.attach(tunnel)
	return nil
}

// unwire makes programs' new connections wait for the next Wire.
func (a *agent) unwire() {
	a.outfit.mu.Lock()
	defer a.outfit.mu.Unlock()
	if a.outfit.forwarder != nil {
		a.outfit.forwarder.attach(nil)
	}
}

// trust writes the files that make programs trust ca, besides what the image has them trust.
func (a *agent) trust(ca []byte) error {
	if known, _ := os.ReadFile(caFile); bytes.HasSuffix(known, ca) {
		return nil
	}
	// The short file comes second, as it marks the work as done.
	if err := writeWhole(bundleFile, withRoots(ca, append([]string{a.env["SSL_CERT_FILE"]}, rootFiles...)...)); err != nil {
		return err
	}
	return writeWhole(caFile, withRoots(ca, a.env[nodeCAVariable]))
}

// withRoots puts the first of files that can be read before ca.
func withRoots(ca []byte, files ...string) []byte {
	for _, file := range files {
		if roots, err := os.ReadFile(file); err == nil {
			return slices.Concat(roots, []byte("\n"), ca)
		}
	}
	return ca
}

// writeWhole never shows a running program half a file.
func writeWhole(path string, content []byte) error {
	if err := os.WriteFile(path+".new", content, 0o644); err != nil {
		return errors.Join(err, os.Remove(path+".new"))
	}
	return os.Rename(path+".new", path)
}
