package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
)

// object has the fields that the tests read, of every kind in the manifests.
type object struct {
	Kind     string
	Metadata metadata
	Data     map[string]string
	Spec     struct {
		// Selector is a Service's labels, or the others' selector.
		Selector        json.RawMessage
		PodSelector     selector
		Ingress, Egress []struct {
			From, To []struct{ NamespaceSelector, PodSelector *selector }
			Ports    []struct{ Port int }
		}
		Ports []struct {
			Port       int
			TargetPort string
		}
		Template struct {
			Metadata metadata
			Spec     json.RawMessage
		}
		ScaleTargetRef struct{ Kind, Name string }
		Metrics        []struct {
			Pods *struct{ Metric struct{ Name string } }
		}
		VolumeClaimTemplates []struct{ Metadata metadata }
	}
}

type metadata struct {
	Name, Namespace string
	Labels          map[string]string
}

type selector struct{ MatchLabels map[string]string }

func (s selector) matches(labels map[string]string) bool {
	for name, value := range s.MatchLabels {
		if labels[name] != value {
			return false
		}
	}
	return true
}

type podSpec struct {
	TerminationGracePeriodSeconds int
	Containers                    []container
	Volumes                       []struct {
		Name     string
		EmptyDir *struct{}
	}
}

type container struct {
	Image string
	Args  []string
	Ports []struct {
		Name          string
		ContainerPort int
	}
	EnvFrom []struct{ ConfigMapRef, SecretRef struct{ Name string } }
	Env     []struct {
		Name, Value string
		ValueFrom   struct {
			FieldRef     struct{ FieldPath string }
			SecretKeyRef struct{ Name, Key string }
		}
	}
	StartupProbe, LivenessProbe, ReadinessProbe struct{ HTTPGet struct{ Path, Port string } }
	Lifecycle                                   struct {
		PreStop struct{ Sleep struct{ Seconds int } }
	}
}

func (c container) port(name string) int {
	for _, port := range c.Ports {
		if port.Name == name {
			return port.ContainerPort
		}
	}
	return 0
}

func decode[T any](text []byte) (v T) {
	must(0, json.Unmarshal(text, &v))
	return v
}

func (o object) pod() podSpec         { return decode[podSpec](o.Spec.Template.Spec) }
func (o object) container() container { return o.pod().Containers[0] }
func (o object) String() string {
	return fmt.Sprintf("%s %s/%s", o.Kind, o.Metadata.Namespace, o.Metadata.Name)
}

// podIn is the pod that a controller would make of the object's template.
func (o object) podIn(namespace string) string {
	spec := decode[map[string]any](o.Spec.Template.Spec)
	for _, claim := range o.Spec.VolumeClaimTemplates {
		volumes, _ := spec["volumes"].([]any)
		spec["volumes"] = append(volumes, map[string]any{"name": claim.Metadata.Name, "persistentVolumeClaim": map[string]string{"claimName": "claim"}})
	}
	return string(must(json.Marshal(map[string]any{
		"apiVersion": "v1", "kind": "Pod", "spec": spec, "metadata": map[string]string{"name": o.Metadata.Name, "namespace": namespace},
	})))
}

type objects []object

func (all objects) of(kinds ...string) objects {
	return slices.DeleteFunc(slices.Clone(all), func(o object) bool { return !slices.Contains(kinds, o.Kind) })
}

func (all objects) workloads() objects { return all.of("Deployment", "StatefulSet") }

func (all objects) find(t *testing.T, kind, namespace, name string) object {
	t.Helper()
	i := slices.IndexFunc(all, func(o object) bool {
		return o.Kind == kind && o.Metadata.Namespace == namespace && o.Metadata.Name == name
	})
	if i < 0 {
		t.Fatalf("there is no %s %s/%s", kind, namespace, name)
	}
	return all[i]
}

// selected gives the workloads whose pods a selector in that namespace picks.
func (all objects) selected(namespace string, s selector) objects {
	return slices.DeleteFunc(all.workloads(), func(o object) bool {
		return o.Metadata.Namespace != namespace || !s.matches(o.Spec.Template.Metadata.Labels)
	})
}

// environment is what the kubelet would give a workload's container, on a pod whose address is loopback.
func (all objects) environment(t *testing.T, o object) map[string]string {
	env := map[string]string{}
	secrets := func(name string) map[string]string {
		plain := map[string]string{}
		for key, value := range all.find(t, "Secret", o.Metadata.Namespace, name).Data {
			plain[key] = string(decode[[]byte]([]byte(`"` + value + `"`)))
		}
		return plain
	}
	for _, from := range o.container().EnvFrom {
		if name := from.SecretRef.Name; name != "" {
			maps.Copy(env, secrets(name))
		} else {
			maps.Copy(env, all.find(t, "ConfigMap", o.Metadata.Namespace, from.ConfigMapRef.Name).Data)
		}
	}
	fields := map[string]string{"status.podIP": "127.0.0.1", "metadata.name": o.Metadata.Name}
	for _, e := range o.container().Env {
		env[e.Name] = expand(e.Value, env) + fields[e.ValueFrom.FieldRef.FieldPath]
		if ref := e.ValueFrom.SecretKeyRef; ref.Name != "" {
			env[e.Name] = secrets(ref.Name)[ref.Key]
		}
	}
	return env
}

func expand(text string, env map[string]string) string {
	return regexp.MustCompile(`\$\(\w+\)`).ReplaceAllStringFunc(text, func(ref string) string { return env[ref[2:len(ref)-1]] })
}

// lets says whether the network policies let one workload's pods call another's on a port.
func (all objects) lets(t *testing.T, from, to object, port int) bool {
	allows := func(own, other object, egress bool) bool {
		for _, policy := range all.of("NetworkPolicy") {
			rules := policy.Spec.Ingress
			if egress {
				rules = policy.Spec.Egress
			}
			if policy.Metadata.Namespace != own.Metadata.Namespace || !policy.Spec.PodSelector.matches(own.Spec.Template.Metadata.Labels) {
				continue
			}
			for _, rule := range rules {
				peers := slices.Concat(rule.From, rule.To)
				named := len(peers) == 0
				for _, peer := range peers {
					named = named || peer.NamespaceSelector != nil &&
						peer.NamespaceSelector.matches(all.find(t, "Namespace", "", other.Metadata.Namespace).Metadata.Labels) &&
						(peer.PodSelector == nil || peer.PodSelector.matches(other.Spec.Template.Metadata.Labels))
				}
				if named && (len(rule.Ports) == 0 || slices.Contains(rule.Ports, struct{ Port int }{port})) {
					return true
				}
			}
		}
		return false
	}
	return allows(from, to, true) && allows(to, from, false)
}
