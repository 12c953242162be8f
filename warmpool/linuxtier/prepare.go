package linuxtier

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/rung/rung/api"
	"github.com/rung/rung/guest/remote"
	"github.com/rung/rung/image"
	"github.com/rung/rung/tiers"
	"github.com/rung/rung/warmpool/linuxtier/internal/snapshots"
)

// runtimes are those kept ready on the default image, the most used first.
var runtimes = []remote.Runtime{remote.Python, remote.PythonData, remote.Shell, remote.Node}

// preparation is one attempt to bring a rung up.
type preparation struct {
	name     api.Tier
	options  Options
	backends []Backend
	install  bool
	progress func(string)
}

// Setup installs what a rung needs, proves it with a canary, and makes the
// snapshots of the default image. IsLack tells a host that can't offer the rung.
func Setup(ctx context.Context, name api.Tier, o Options, progress func(string), backends ...Backend) error {
	if progress == nil {
		progress = func(string) {}
	}
	e, err := preparation{name, o.withDefaults(), backends, true, progress}.run(ctx)
	if err != nil {
		return err
	}
	for _, rt := range runtimes {
		progress(fmt.Sprintf("preparing the %s snapshot", rt))
		var t *template
		if t, err = e.standard(ctx, rt); err != nil {
			break
		}
		// Without a snapshot the rung is only slower, but a full disk is worth stopping for.
		if errors.Is(t.firstErr, syscall.ENOSPC) {
			err = t.firstErr
			break
		}
		if t.firstErr != nil {
			progress(fmt.Sprintf("%s sandboxes will boot, which is slower, as their snapshot failed: %v", rt, t.firstErr))
		}
	}
	e.close()
	return errors.Join(err, e.site.close())
}

// Check says whether a rung would be available, by running its canary. It installs nothing.
func Check(ctx context.Context, name api.Tier, o Options, backends ...Backend) tiers.Status {
	e, err := preparation{name, o.withDefaults(), backends, false, func(string) {}}.run(ctx)
	if err != nil {
		return tiers.Status{TierStatus: api.TierStatus{Reason: err.Error()}, Lacking: IsLack(err)}
	}
	e.close()
	if err := e.site.close(); err != nil {
		e.log.Warn("the check left something behind", "error", err)
	}
	return e.status()
}

// run returns the first backend whose canary answers. The next is tried only
// if the host lacks this one, so that a passing fault never picks a weaker one.
func (p preparation) run(ctx context.Context) (*engine, error) {
	if o := p.options; o.CacheDir == "" || o.StateDir == "" || o.Images == nil || len(p.backends) == 0 {
		return nil, errors.New("a Linux rung needs a cache folder, a state folder, an image store and a backend")
	}
	root, err := filepath.Abs(filepath.Join(p.options.StateDir, string(p.name)))
	if err != nil {
		return nil, err
	}
	s, err := openSite(ctx, root, p.backends, p.options.Log)
	if err != nil {
		return nil, advise(err)
	}
	s.Install = p.install
	if s.CacheDir, err = filepath.Abs(p.options.CacheDir); err == nil {
		err = s.adoptAgent(p.options.AgentPath)
	}
	var lacks []error
	for i := 0; err == nil && i < len(p.backends); i++ {
		var e *engine
		if e, err = p.try(ctx, s, p.backends[i]); err == nil {
			return e, nil
		}
		if IsLack(err) {
			lacks, err = append(lacks, err), nil
		}
	}
	if err == nil {
		err = errors.Join(lacks...)
	}
	return nil, errors.Join(advise(err), s.close())
}

// canaryTries is how often a first machine may die before the backend is given
// up, since one death may be chance. One that hangs isn't waited for again.
const canaryTries = 3

func (p preparation) try(ctx context.Context, s *site, backend Backend) (*engine, error) {
	traits, err := backend.Prepare(ctx, s.Host, p.progress)
	if err != nil {
		return nil, err
	}
	log := p.options.Log.With("tier", p.name)
	img, err := p.defaultImage(ctx)
	if err != nil {
		return nil, err
	}
	p.progress("starting the first sandbox")
	for range canaryTries {
		e := &engine{
			backend: backend, traits: traits, site: s, log: log, image: img,
			snapshots: snapshots.Store{Dir: filepath.Join(s.CacheDir, "snapshots", string(p.name)), Log: log},
		}
		e.open(ctx, p.options)
		if err = e.canary(ctx, p.install); err == nil {
			return e, nil
		}
		e.close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if errors.Is(err, errLate) {
			break
		}
	}
	if _, silent := errors.AsType[silence](err); silent && !errors.Is(err, syscall.ENOSPC) {
		return nil, Lack(fmt.Errorf("%s can't start a sandbox on this host: %w", traits.Backend, err))
	}
	return nil, fmt.Errorf("the first sandbox failed: %w", err)
}

func (p preparation) defaultImage(ctx context.Context) (*image.Image, error) {
	if p.install {
		return p.options.Images.EnsureDefault(ctx, p.progress)
	}
	img, err := p.options.Images.Get(api.DefaultImage)
	if err != nil {
		return nil, fmt.Errorf("the default image is missing: %w", ErrNotSetUp)
	}
	return img, nil
}

// standard returns a runtime's template for the default image and limits, once it has tried for its snapshot.
func (e *engine) standard(ctx context.Context, rt remote.Runtime) (*template, error) {
	size, err := e.backend.Size(api.DefaultLimits())
	if err != nil {
		return nil, err
	}
	t := e.template(Plan{Image: e.image, Size: size}, rt, true)
	select {
	case <-t.tried:
		return t, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// canary runs a program the way a request would. Unless it may snapshot, it boots.
func (e *engine) canary(ctx context.Context, snapshot bool) error {
	limits := api.Limits{TimeoutMS: warmPatience.Milliseconds()}.Or(api.DefaultLimits())
	size, err := e.backend.Size(limits)
	if err != nil {
		return err
	}
	start := (&template{engine: e, plan: Plan{Image: e.image, Size: size}, runtime: remote.Python}).boot
	if snapshot {
		t, err := e.standard(ctx, remote.Python)
		if err != nil {
			return err
		}
		if _, silent := errors.AsType[silence](t.firstErr); silent {
			return t.firstErr
		}
		start = t.start
	}
	g, err := start(ctx)
	if err != nil {
		return err
	}
	defer g.Destroy()
	if err := g.limit(limits, false); err != nil {
		return err
	}
	sink := tiers.NewCollector(limits.OutputBytes)
	outcome, err := g.client.Exec(ctx, &tiers.Program{Language: api.Python, Code: []byte("print(6 * 7)")}, sink)
	if err != nil {
		return g.explain(ctx, err)
	}
	if reply := sink.Reply(outcome); reply.Status != api.StatusOK || reply.Stdout != "42\n" {
		return fmt.Errorf("its program ended with %s, and printed %.200q and %.500q", reply.Status, reply.Stdout, reply.Stderr)
	}
	return nil
}

func (e *engine) status() tiers.Status {
	return tiers.Status{TierStatus: api.TierStatus{
		Available: true, Backend: e.traits.Backend, Unenforced: e.traits.Unenforced, StandIn: e.traits.StandIn,
	}}
}
