// Package settings reads Rung's environment variables.
package settings

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"

	"github.com/rung/rung/api"
	"github.com/rung/rung/cmd/rung/internal/datadir"
	"github.com/rung/rung/internal/cachedir"
	"github.com/rung/rung/wasm"
)

// Server is what serve reads, and the other commands that work on this host.
type Server struct {
	Listen         Address       `env:"RUNG_LISTEN" envDefault:"127.0.0.1:8080"`
	TLSCertFile    string        `env:"RUNG_TLS_CERT_FILE"`
	TLSKeyFile     string        `env:"RUNG_TLS_KEY_FILE"`
	AdminKey       Secret        `env:"RUNG_ADMIN_KEY"`
	Node           string        `env:"RUNG_NODE"`
	MaxBodyMB      Count         `env:"RUNG_MAX_BODY_MB" envDefault:"64"`
	DrainTimeout   time.Duration `env:"RUNG_DRAIN_TIMEOUT" envDefault:"30s"`
	LogLevel       slog.Level    `env:"RUNG_LOG_LEVEL" envDefault:"info"`
	LogJSON        bool          `env:"RUNG_LOG_JSON"`
	Zone           Zone          `env:"RUNG_ZONE" envDefault:"public"`
	MetricsKey     Secret        `env:"RUNG_METRICS_KEY"`
	DashboardHosts Hosts         `env:"RUNG_DASHBOARD_HOSTS"`
	AuditRetention time.Duration `env:"RUNG_AUDIT_RETENTION"`
	AuditRecords   Count         `env:"RUNG_AUDIT_MAX_RECORDS"`
	Ladder
	Cluster
	Sessions
	Files
	Egress
	Packages
}

// Ladder is what the rungs read. A number left at zero takes its rung's default.
type Ladder struct {
	DataDir          datadir.Dir       `env:"RUNG_DATA_DIR"`
	CacheDir         string            `env:"RUNG_CACHE_DIR"`
	Tiers            Tiers             `env:"RUNG_TIERS" envDefault:"wasm,gvisor,microvm"`
	GVisorForMicroVM bool              `env:"RUNG_GVISOR_FOR_MICROVM"`
	AllowEmulatedVM  bool              `env:"RUNG_ALLOW_EMULATED_VM"`
	QueueDepth       Count             `env:"RUNG_QUEUE_DEPTH"`
	PythonEngine     wasm.PythonEngine `env:"RUNG_PYTHON_ENGINE" envDefault:"auto"`
	WasmBudget       time.Duration     `env:"RUNG_WASM_BUDGET" envDefault:"200ms"`
	WasmSlots        Count             `env:"RUNG_WASM_SLOTS"`
	WasmWorkers      Count             `env:"RUNG_WASM_WORKERS"`
	Agent            string            `env:"RUNG_AGENT"`
	PoolMB           Count             `env:"RUNG_POOL_MB"`
	GVisorSlots      Count             `env:"RUNG_GVISOR_SLOTS"`
	Runsc            string            `env:"RUNG_RUNSC"`
	MicroVMSlots     Count             `env:"RUNG_MICROVM_SLOTS"`
	VMM              string            `env:"RUNG_VMM" envDefault:"auto"`
	VMBootTimeout    time.Duration     `env:"RUNG_VM_BOOT_TIMEOUT"`
	Firecracker      string            `env:"RUNG_FIRECRACKER"`
	Jailer           string            `env:"RUNG_JAILER"`
}

// Client is what the commands that call a server read.
type Client struct {
	URL      string      `env:"RUNG_URL"`
	CAFile   string      `env:"RUNG_CA_FILE"`
	APIKey   Secret      `env:"RUNG_API_KEY"`
	AdminKey Secret      `env:"RUNG_ADMIN_KEY"`
	DataDir  datadir.Dir `env:"RUNG_DATA_DIR"`
}

// LoadServer reads and checks the server's settings. The error names every bad one.
func LoadServer() (*Server, error) {
	if err := joinService(); err != nil {
		return nil, err
	}
	s := &Server{}
	if faults := parse(s); len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	var dataErr, cacheErr error
	s.DataDir, dataErr = resolve(s.DataDir)
	s.CacheDir, cacheErr = cachedir.Default()
	s.fillNode()
	s.findProxy()
	if self, err := os.Executable(); err == nil && s.Agent == "" {
		s.Agent = filepath.Join(filepath.Dir(self), "rung-guest")
	}
	if err := errors.Join(dataErr, cacheErr, s.check()); err != nil {
		return nil, err
	}
	return s, nil
}

// minExposedKey is the least length of an admin key that other hosts can guess at.
const minExposedKey = 16

func (s *Server) check() error {
	faults := slices.Concat([]error{checkVMM(s.VMM), s.Packages.check()}, s.Sessions.check(), s.checkEgress())
	if s.AdminKey != "" && len(s.AdminKey) < minExposedKey && !s.Listen.Loopback() {
		faults = append(faults, fmt.Errorf("RUNG_ADMIN_KEY: beyond loopback it needs at least %d characters; make one with `openssl rand -hex 32`", minExposedKey))
	}
	if s.MetricsKey != "" && (len(s.MetricsKey) < minExposedKey && !s.Listen.Loopback() || s.MetricsKey == s.AdminKey) {
		faults = append(faults, fmt.Errorf("RUNG_METRICS_KEY: it must differ from the admin key, and beyond loopback have at least %d characters", minExposedKey))
	}
	if (s.TLSCertFile == "") != (s.TLSKeyFile == "") {
		faults = append(faults, errors.New("RUNG_TLS_CERT_FILE and RUNG_TLS_KEY_FILE: only one is set; set both for TLS, or neither for plain HTTP"))
	}
	if s.Clustered() {
		faults = append(faults, s.checkClustered()...)
	} else {
		faults = append(faults, s.checkAlone()...)
	}
	if s.GVisorForMicroVM && !slices.Contains(s.Tiers, api.GVisor) {
		faults = append(faults, errors.New("RUNG_GVISOR_FOR_MICROVM: it needs gvisor in RUNG_TIERS; add that, or unset this"))
	}
	return errors.Join(faults...)
}

// LoadClient reads the client's settings. DataDir is empty if the user has no data folder.
func LoadClient() (*Client, error) {
	// A server that RUNG_URL names mustn't be sent the service's keys.
	if os.Getenv("RUNG_URL") == "" {
		if err := joinService(); err != nil {
			return nil, err
		}
	}
	c := &Client{}
	if faults := parse(c); len(faults) > 0 {
		return nil, errors.Join(faults...)
	}
	var err error
	if c.DataDir, err = resolve(c.DataDir); err != nil && c.URL == "" {
		return nil, err
	}
	return c, nil
}

// parse fills a struct, and names the variable in each fault, where the library names the field.
func parse[T any](into *T) (faults []error) {
	err := env.ParseWithOptions(into, env.Options{FuncMap: parsers})
	all, ok := errors.AsType[env.AggregateError](err)
	if !ok {
		return nil
	}
	for _, err := range all.Errors {
		if bad, ok := errors.AsType[env.ParseError](err); ok {
			field, _ := reflect.TypeFor[T]().FieldByName(bad.Name)
			if bad.Type == reflect.TypeFor[slog.Level]() {
				bad.Err = errors.New("use debug, info, warn or error")
			}
			err = fmt.Errorf("%s: %w", field.Tag.Get("env"), bad.Err)
		}
		faults = append(faults, err)
	}
	return faults
}

func resolve(dir datadir.Dir) (datadir.Dir, error) {
	path := string(dir)
	if path == "" {
		base := os.Getenv("XDG_DATA_HOME")
		if !filepath.IsAbs(base) {
			home, err := os.UserHomeDir()
			if err != nil {
				return "", fmt.Errorf("%w; set RUNG_DATA_DIR", err)
			}
			base = filepath.Join(home, ".local", "share")
		}
		path = filepath.Join(base, "rung")
	}
	path, err := filepath.Abs(path)
	return datadir.Dir(path), err
}

// HideSecrets takes the keys and passwords out of the environment, so that no tool that the server starts inherits them.
func HideSecrets() {
	for _, field := range slices.Concat(reflect.VisibleFields(reflect.TypeFor[Server]()), reflect.VisibleFields(reflect.TypeFor[Client]())) {
		if field.Type == reflect.TypeFor[Secret]() || field.Type == reflect.TypeFor[Password]() {
			_ = os.Unsetenv(field.Tag.Get("env"))
		}
	}
}

// Names lists every variable that is read, in order.
func Names() []string {
	var names []string
	for _, field := range append(reflect.VisibleFields(reflect.TypeFor[Server]()), reflect.VisibleFields(reflect.TypeFor[Client]())...) {
		if name := field.Tag.Get("env"); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Unknown lists the variables that look like settings and aren't. They earn
// only a warning: Kubernetes gives every pod RUNG_PORT for a service named rung.
func Unknown() []string {
	var unknown []string
	known := Names()
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "RUNG_") && !slices.Contains(known, name) {
			unknown = append(unknown, name)
		}
	}
	return unknown
}
