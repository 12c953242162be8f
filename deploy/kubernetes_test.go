package deploy

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rung/rung/api"
)

func TestKubernetes(t *testing.T) {
	tools, dir := tools(t), fresh(t, "kubernetes", "secrets.env")
	render := func() (string, error) { return run(bare(t), "", filepath.Join(tools, "kubectl"), "kustomize", dir) }
	if _, err := render(); err == nil || !strings.Contains(err.Error(), "secrets.env") {
		t.Fatalf("with no secrets, it gave %v", err)
	}
	must(run(bare(t), "", "./secrets", filepath.Join(dir, "secrets.env")))
	manifests := must(render())

	var all objects
	if t.Run("the API server", func(t *testing.T) { all = admit(t, startAPIServer(t, tools), manifests) }); all == nil {
		return
	}
	t.Run("selectors", func(t *testing.T) { checkSelectors(t, all) })
	t.Run("network policy", func(t *testing.T) { checkNetwork(t, all) })
	t.Run("real servers", func(t *testing.T) { checkPods(t, all) })
}

// admit returns the objects as the API server stored them.
func admit(t *testing.T, a *apiServer, manifests string) (all objects) {
	var stored string
	eventually(t, func() (err error) {
		stored, err = a.apply(manifests)
		return err
	})
	all = decode[struct{ Items objects }]([]byte(stored)).Items
	var pods, misplaced string
	for _, o := range all.workloads() {
		if pods += o.podIn(o.Metadata.Namespace); o.Metadata.Name == "sandbox" {
			misplaced = o.podIn("rung")
		}
	}
	eventually(t, func() error {
		_, err := a.apply(pods, "--dry-run=server")
		return err
	})
	a.refuses(t, misplaced, `is forbidden: violates PodSecurity "restricted`)

	documents := strings.Split(manifests, "\n---\n")
	gateway := documents[slices.IndexFunc(documents, func(text string) bool { return strings.Contains(text, "preStop:") })]
	a.refuses(t, strings.Replace(gateway, "readinessProbe:", "readynessProbe:", 1), "readynessProbe")
	a.refuses(t, strings.Replace(gateway, "allowPrivilegeEscalation: false", "allowPrivilegeEscalation: true", 1), "would violate PodSecurity")
	return all
}

func checkSelectors(t *testing.T, all objects) {
	budgets := map[string]int{}
	for _, o := range all.of("Service", "PodDisruptionBudget") {
		s := decode[selector](o.Spec.Selector)
		if o.Kind == "Service" {
			s.MatchLabels = decode[map[string]string](o.Spec.Selector)
		}
		picked := all.selected(o.Metadata.Namespace, s)
		if len(picked) != 1 {
			t.Fatalf("%v selects %v", o, picked)
		}
		if o.Kind != "Service" {
			budgets[picked[0].Metadata.Name]++
		}
		for _, port := range o.Spec.Ports {
			if picked[0].container().port(port.TargetPort) == 0 {
				t.Errorf("%v has no port %s for %v", picked[0], port.TargetPort, o)
			}
		}
	}
	if got := fmt.Sprint(budgets); got != "map[burst:1 gateway:1 sandbox:1]" {
		t.Errorf("the disruption budgets cover %s", got)
	}
	for _, o := range all.of("NetworkPolicy") {
		if len(all.selected(o.Metadata.Namespace, o.Spec.PodSelector)) == 0 {
			t.Errorf("%v selects nothing", o)
		}
	}
}

func checkNetwork(t *testing.T, all objects) {
	for _, from := range all.workloads() {
		for _, to := range all.workloads() {
			for _, port := range to.container().Ports {
				want := from.Metadata.Name != "redis" && port.Name != "api"
				if all.lets(t, from, to, port.ContainerPort) != want {
					t.Errorf("that %v may call %v at %s should be %v", from, to, port.Name, want)
				}
			}
		}
	}
}

func checkPods(t *testing.T, all objects) {
	store := all.find(t, "StatefulSet", "rung", "redis")
	var args []string
	for _, arg := range store.container().Args {
		args = append(args, expand(arg, all.environment(t, store)))
	}
	service := all.find(t, "Service", "rung", "redis")
	c := startCluster(t, args, fmt.Sprintf("redis://%s.%s.svc:%d", service.Metadata.Name, service.Metadata.Namespace, service.Spec.Ports[0].Port))

	start := func(o object) *node {
		env, pod, spec := withImageDefaults(all.environment(t, o)), o.pod(), o.container()
		need := time.Duration(spec.Lifecycle.PreStop.Sleep.Seconds)*time.Second + timeToStop(env)
		if grace := time.Duration(pod.TerminationGracePeriodSeconds) * time.Second; grace < need {
			t.Errorf("%v is killed after %v, and may need %v", o, grace, need)
		}
		if keeps := len(o.Spec.VolumeClaimTemplates) > 0; keeps == (env["RUNG_STATELESS"] == "true") {
			t.Errorf("%v must either keep its disk or be stateless", o)
		}
		if spec.Image != "registry.invalid/rung:unset" && !strings.Contains(spec.Image, "/") {
			t.Errorf("%v has the image %s, which kustomization.yaml didn't set", o, spec.Image)
		}
		n := c.start(env, spec.port("api"), spec.port("peers"))
		for _, probe := range []struct{ Path, Port string }{spec.StartupProbe.HTTPGet, spec.LivenessProbe.HTTPGet, spec.ReadinessProbe.HTTPGet} {
			if probe.Port != "api" {
				t.Errorf("%v is probed at the port %q", o, probe.Port)
			}
		}
		n.answers(spec.StartupProbe.HTTPGet.Path, "", 200, "ok")
		n.answers(spec.LivenessProbe.HTTPGet.Path, "", 200, "ok")
		return n
	}
	gateway, burst, sandbox := all.find(t, "Deployment", "rung", "gateway"),
		all.find(t, "Deployment", "rung-sandboxes", "burst"), all.find(t, "StatefulSet", "rung-sandboxes", "sandbox")
	nodes := map[string]*node{"gateway": start(gateway), "burst": start(burst)}
	front := nodes["gateway"]
	front.answers(gateway.container().ReadinessProbe.HTTPGet.Path, "", 200, "ok")
	for _, scaler := range all.of("HorizontalPodAutoscaler") {
		target := all.find(t, scaler.Spec.ScaleTargetRef.Kind, scaler.Metadata.Namespace, scaler.Spec.ScaleTargetRef.Name)
		checkMetrics(t, scaler, nodes[target.Metadata.Name])
	}

	key := front.tenant()
	front.runsOn(key, api.Wasm, "gateway")
	nodes["burst"].Ready(t, api.GVisor)
	front.runsOn(key, api.GVisor, "burst")
	caller := front.Client(t, key)
	if _, err := caller.CreateSession(t.Context(), api.SessionRequest{}); err == nil || !strings.Contains(err.Error(), "RUNG_STATELESS") {
		t.Errorf("with only stateless nodes, a session gave %v", err)
	}
	front.upload(key, 503, "RUNG_STATELESS")

	keeper := start(sandbox)
	keeper.Ready(t, api.GVisor)
	eventually(t, func() error {
		made, err := caller.CreateSession(t.Context(), api.SessionRequest{})
		if err == nil && made.Route.Node != "sandbox" {
			t.Fatalf("the session is on %s", made.Route.Node)
		} else if err == nil {
			_ = caller.EndSession(t.Context(), made.ID)
		}
		return err
	})
	front.upload(key, 200, "success")

	// No node here has a VMM, so none may be ready, whatever its peers offer.
	for n, o := range map[*node]object{nodes["burst"]: burst, keeper: sandbox} {
		path := o.container().ReadinessProbe.HTTPGet.Path
		n.answers(path, "", 503, "doesn't offer microvm")
		n.answers(strings.Replace(path, "microvm", "gvisor", 1), "", 200, "ok")
	}
}

func checkMetrics(t *testing.T, scaler object, n *node) {
	adapted := strings.Split(regexp.MustCompile(`__name__=~"([^"]+)"`).FindStringSubmatch(read("prometheus/adapter.yml"))[1], "|")
	var names []string
	for _, metric := range scaler.Spec.Metrics {
		if metric.Pods != nil {
			name := metric.Pods.Metric.Name
			if names = append(names, name); !slices.Contains(adapted, name) {
				t.Errorf("the adapter's rule doesn't give %s", name)
			}
			n.answers("/metrics", n.env["RUNG_METRICS_KEY"], 200, "\n"+name+`{tier="microvm"} 0`)
		}
	}
	if !slices.Contains(names, "rung_tier_queued") {
		t.Errorf("%v scales on %q, and not on the queue", scaler, names)
	}
}
