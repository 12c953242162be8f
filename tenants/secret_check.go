package tenants

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

const (
	// maxSecrets is for each tenant.
	maxSecrets     = 256
	maxSecretHosts = 64
	maxSealedBytes = 16 << 10
)

// The variables that a sandbox needs for itself, which a secret's placeholder would displace.
var (
	reservedNames = strings.Fields(`
		PATH HOME USER LOGNAME SHELL PWD OLDPWD TMPDIR TERM TZ LANG LANGUAGE IFS ENV BASH_ENV _
		HTTP_PROXY HTTPS_PROXY ALL_PROXY FTP_PROXY GRPC_PROXY NO_PROXY
		SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO AWS_CA_BUNDLE
		CARGO_HTTP_CAINFO DENO_CERT GRPC_DEFAULT_SSL_ROOTS_FILE_PATH HTTPLIB2_CA_CERTS
		PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONHASHSEED PYTHONUNBUFFERED MPLBACKEND
		NODE_OPTIONS NODE_PATH NODE_EXTRA_CA_CERTS NODE_USE_ENV_PROXY`)
	reservedPrefixes = []string{"RUNG_", "LD_", "LC_", "PIP_", "NPM_CONFIG_"}
)

// CheckSecret validates what describes a stored secret.
func CheckSecret(name string, hosts []string) error {
	if err := CheckSecretName(name); err != nil {
		return invalid("name", "%v", err)
	}
	return CheckSecretHosts(hosts)
}

// CheckSecretName says why a variable of this name can't hold a placeholder. The error names no field.
func CheckSecretName(name string) error {
	upper := strings.ToUpper(name)
	if slices.Contains(reservedNames, upper) || slices.ContainsFunc(reservedPrefixes, func(p string) bool { return strings.HasPrefix(upper, p) }) {
		return cmp.Or(checkSecret(name), errors.New("the sandbox needs that variable for itself; give the secret another name"))
	}
	return checkSecret(name)
}

// CheckSecretHosts validates the hosts that a secret is bound to.
func CheckSecretHosts(hosts []string) error {
	if len(hosts) == 0 || len(hosts) > maxSecretHosts {
		return invalid("hosts", "has %d entries; name the 1 to %d hosts that may be sent the value", len(hosts), maxSecretHosts)
	}
	return checkList("hosts", hosts, checkHost)
}

func checkSealed(sealed []byte) error {
	if len(sealed) == 0 || len(sealed) > maxSealedBytes {
		return invalid("sealed", "must be 1 to %d bytes, as `rung export` gave them", maxSealedBytes)
	}
	return nil
}
