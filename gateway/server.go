// Package gateway serves Rung's HTTP API: its routes, keys, errors and the
// bounds on what a client can make the server hold.
package gateway

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"
	"golang.org/x/sync/semaphore"

	"github.com/rung/rung/dispatch"
	"github.com/rung/rung/egress"
	"github.com/rung/rung/gateway/compat"
	"github.com/rung/rung/gateway/dashboard"
	"github.com/rung/rung/gateway/metrics"
	"github.com/rung/rung/image"
	"github.com/rung/rung/internal/throttle"
	"github.com/rung/rung/tenants"
	"github.com/rung/rung/tenants/audit"
	"github.com/rung/rung/tenants/quota"
)

// DefaultMaxBodyBytes is the default of Options.MaxBodyBytes.
const DefaultMaxBodyBytes = 64 << 20

const (
	maxHeaderBytes = 32 << 10
	// prefetchBytes is how much of a body fasthttp reads before any handler runs.
	prefetchBytes = 8 << 10
	// patience is how long a client may take over its headers, or over each paceBytes after them.
	patience = 30 * time.Second
	// idleTimeout outlasts the pools of common clients and balancers, so that they close first.
	idleTimeout = 11 * time.Minute
)

// Options configures a Server. The first five are required, and stay the caller's to close.
type Options struct {
	Dispatcher *dispatch.Dispatcher
	Tenants    *tenants.Registry
	Meter      *quota.Meter
	Audit      *audit.Trail
	Metrics    *metrics.Recorder
	// Vault seals secrets. Without one, the routes that need it name RUNG_SECRETS_KEY.
	Vault *egress.Vault
	// Images lets the adapters say what is installed. It may be nil.
	Images *image.Store
	// AdminKey opens the admin routes, and MetricsKey only /metrics. One that is empty opens nothing.
	AdminKey, MetricsKey string
	// SessionSalt and DashboardHosts are the dashboard's Salt and Hosts. The salt signs the adapters' tokens too.
	SessionSalt    string
	DashboardHosts []string
	Version        string
	// Certificates, unless nil, makes the server speak TLS and nothing else.
	Certificates Certificates
	// Backup copies the embedded store to a folder, and names that. It is nil with Redis.
	Backup func() (string, error)
	// MaxBodyBytes bounds a request's body, both as sent and once decompressed.
	MaxBodyBytes int64
	Log          *slog.Logger
}

// Server is the HTTP API of one node.
type Server struct {
	dispatcher *dispatch.Dispatcher
	tenants    *tenants.Registry
	meter      *quota.Meter
	audit      *audit.Trail
	metrics    *metrics.Recorder
	vault      *egress.Vault
	backup     func() (string, error)
	version    string
	openAPI    []byte
	log        *slog.Logger

	adminKey, metricsKey digest
	guesses, hints       throttle.Guesses
	// now is the throttles' clock.
	now       func() time.Time
	dashboard *dashboard.Dashboard
	strangers throttle.Refusals

	app     *fiber.App
	router  fasthttp.RequestHandler
	mounts  []mount
	maxBody int64
	bodies  *budget
	batches openBatches
	// silence is how long a stream goes without a heartbeat.
	silence time.Duration

	// certificates and tls are nil on a server that speaks plain HTTP.
	certificates Certificates
	tls          *tls.Config
	handshakes   *semaphore.Weighted

	requests gate
	conns    *semaphore.Weighted
	// drain tells the adapters that a shutdown has begun.
	drain func()
	// When beginning ends, batches begin no more runs.
	beginning context.Context
	// When working ends, runs and reads are cancelled. When alive ends, connections are cut.
	working, alive context.Context
	stopWork, kill context.CancelFunc
}

// New makes a Server, which does nothing until Serve.
func New(options Options) *Server {
	s := &Server{
		dispatcher: options.Dispatcher,
		tenants:    options.Tenants,
		meter:      options.Meter,
		audit:      options.Audit,
		metrics:    options.Metrics,
		vault:      options.Vault,
		backup:     options.Backup,
		silence:    silence,
		adminKey:   digestOf(options.AdminKey),
		metricsKey: digestOf(options.MetricsKey),
		now:        time.Now,
		dashboard:  dashboard.New(dashboard.Options{AdminKey: options.AdminKey, Salt: options.SessionSalt, Hosts: options.DashboardHosts}),
		version:    cmp.Or(options.Version, "unknown"),
		log:        cmp.Or(options.Log, slog.New(slog.DiscardHandler)),
		maxBody:    cmp.Or(max(options.MaxBodyBytes, 0), DefaultMaxBodyBytes),
		conns:      semaphore.NewWeighted(maxConns),
	}
	s.certificates, s.tls, s.handshakes = options.Certificates, tlsConfig(options.Certificates), semaphore.NewWeighted(maxHandshakes)
	s.openAPI = describe(s.version)
	s.bodies = newBudget(bodiesAtOnce * max(s.maxBody, DefaultMaxBodyBytes))
	s.working, s.stopWork = context.WithCancel(context.Background())
	s.alive, s.kill = context.WithCancel(context.Background())

	s.app = fiber.New(fiber.Config{
		ErrorHandler:                 s.routeFailed,
		CaseSensitive:                true,
		ReadBufferSize:               maxHeaderBytes,
		ReadTimeout:                  patience,
		IdleTimeout:                  idleTimeout,
		StreamRequestBody:            true,
		BodyLimit:                    prefetchBytes,
		DisablePreParseMultipartForm: true,
		DisableDefaultContentType:    true,
	})
	s.addRoutes()
	draining := make(chan struct{})
	beginning, stopBeginning := context.WithCancelCause(context.Background())
	s.beginning = beginning
	s.drain = sync.OnceFunc(func() {
		close(draining)
		time.AfterFunc(lastCall, func() { stopBeginning(errUnbegun) })
	})
	s.addAdapters(&compat.Service{
		Dispatcher: s.dispatcher, Tenants: s.tenants, Images: options.Images, Tokens: compat.NewSigner(options.SessionSalt),
		Version: s.version, MaxBodyBytes: s.maxBody, Hold: s.hold, Draining: draining, Log: s.log,
	})
	s.router = s.app.Handler()

	server := s.app.Server()
	server.Handler, server.ExpectHandler, server.ErrorHandler = s.handle, s.expect, s.malformed
	// Otherwise its errors quote the request, key and all.
	server.SecureErrorLogMessage = true
	return s
}

// Serve answers the listener's connections until Shutdown, and then returns nil.
func (s *Server) Serve(ln net.Listener) error {
	defer ln.Close()
	defer context.AfterFunc(s.working, func() { ln.Close() })()
	return s.app.Server().Serve(&listener{Listener: ln, server: s})
}

// handle is the life of every request that is well-formed HTTP.
func (s *Server) handle(ctx *fasthttp.RequestCtx) {
	c := connOf(ctx)
	c.exchange = exchange{id: newID("req_")}
	if c.admitted = s.requests.enter(); c.admitted {
		defer s.requests.leave()
	}
	s.route(ctx)
	if unread := streamed(ctx) && !c.bodyRead; unread || s.requests.closed() {
		hangUp(ctx)
	}
	// A handler's deadline makes fasthttp send the reply now, and not keep it
	// back while a pipelined request runs. conn.Write sets the real one.
	_ = ctx.SetWriteDeadline(time.Time{})
}

// expect answers Expect: 100-continue with the refusal that the headers already earn, if any.
func (s *Server) expect(ctx *fasthttp.RequestCtx) int {
	connOf(ctx).exchange = exchange{id: newID("req_"), admitted: !s.requests.closed(), headersOnly: true}
	s.route(ctx)
	status := ctx.Response.StatusCode()
	if status == fiber.StatusContinue {
		ctx.Response.Reset()
	} else {
		hangUp(ctx)
	}
	return status
}

func (s *Server) route(ctx *fasthttp.RequestCtx) {
	defer func() {
		if cause := recover(); cause != nil {
			s.fail(ctx, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
		ctx.Response.Header.Set(fiber.HeaderXRequestID, connOf(ctx).id)
	}()
	// Fiber would refuse a method that it doesn't know in plain text.
	if !slices.Contains(fiber.DefaultMethods, string(ctx.Method())) {
		s.fail(ctx, invalid("%.20q is not an HTTP method; use one such as POST, in capitals", ctx.Method()))
		return
	}
	if m := s.mountOf(ctx); m != nil {
		s.cross(ctx, m)
		return
	}
	s.router(ctx)
}
