package tenants_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rung/rung/api"
	"github.com/rung/rung/store/redistest"
	"github.com/rung/rung/tenants"
)

var secretHosts = []string{"api.example.com"}

func (f *fixture) putSecret(tenant, name, sealed string) {
	must(f.PutSecret(f.t.Context(), tenant, name, secretHosts, []byte(sealed)))
}

// holds checks every secret, each as tenant/name=sealed.
func (f *fixture) holds(want string) {
	f.t.Helper()
	var all []string
	for _, s := range f.file().Secrets {
		all = append(all, fmt.Sprintf("%s/%s=%s", s.Tenant, s.Name, s.Sealed))
	}
	if got := strings.Join(all, " "); got != want {
		f.t.Errorf("the secrets are %q, want %q", got, want)
	}
}

func TestSecretsLastUntilTheyOrTheirTenantAreDeleted(t *testing.T) {
	f := setUp(t)
	old := must(f.Authenticate(f.tenantWithKey("acme").Key))
	f.tenantWithKey("other")
	for _, put := range [][3]string{{"acme", "B", "1"}, {"acme", "A", "2"}, {"acme", "B", "3"}, {"other", "A", "4"}, {"other", "C", "5"}} {
		f.putSecret(put[0], put[1], put[2])
	}
	expect(t, f.DeleteSecret(t.Context(), "other", "C"), "", "")
	expect(t, f.DeleteSecret(t.Context(), "other", "C"), api.CodeNotFound, "rung secret list")
	f.another().holds("acme/A=2 acme/B=3 other/A=4")
	if got := must(f.Secrets("acme")); len(got) != 2 || got[0].Name != "A" || !slices.Equal(got[0].Hosts, secretHosts) {
		t.Errorf("got %+v", got)
	}

	expect(t, f.DeleteTenant(t.Context(), "acme"), "", "")
	reborn := must(f.Authenticate(f.tenantWithKey("acme").Key))
	f.putSecret("acme", "A", "6")
	f.another().holds("acme/A=6 other/A=4")
	_, leaked := f.SealedSecret(old, "A")
	if _, found := f.SealedSecret(reborn, "A"); leaked || !found {
		t.Errorf("the old tenant finds it: %v; the new one: %v", leaked, found)
	}
}

func TestSecretsAreCheckedAndBounded(t *testing.T) {
	f := node(t, redistest.Start(t).Client())
	f.tenantWithKey("acme")
	put := func(tenant, name string, hosts []string, size int) error {
		_, err := f.PutSecret(t.Context(), tenant, name, hosts, make([]byte, size))
		return err
	}
	for _, name := range []string{"", "1A", "A-B", "A/B", "PATH", "https_proxy", "LD_PRELOAD", "npm_config_registry", "RUNG_X"} {
		expect(t, put("acme", name, secretHosts, 1), api.CodeInvalidRequest, "name: ")
	}
	for _, name := range []string{"NPM_TOKEN", "NODE_AUTH_TOKEN", "PATHWAY_KEY", "LDAP_PASSWORD"} {
		expect(t, tenants.CheckSecretName(name), "", "")
	}
	for _, hosts := range [][]string{nil, {"*"}, {"https://a.com"}, slices.Repeat(secretHosts, 65)} {
		expect(t, put("acme", "A", hosts, 1), api.CodeInvalidRequest, "hosts")
	}
	expect(t, put("acme", "A", secretHosts, 17<<10), api.CodeInvalidRequest, "sealed: ")
	expect(t, put("absent", "A", secretHosts, 1), api.CodeNotFound, "no tenant")

	file := f.file()
	for i := range 257 {
		file.Secrets = append(file.Secrets, api.ExportedSecret{Tenant: "acme", Sealed: []byte{1}, Secret: api.Secret{Name: fmt.Sprint("S", i), Hosts: secretHosts}})
	}
	_, err := f.Import(t.Context(), file)
	expect(t, err, api.CodeInvalidRequest, "over 256")
	file.Secrets = file.Secrets[:256]
	must(f.Import(t.Context(), file))
	expect(t, put("acme", "MORE", secretHosts, 1), api.CodeInvalidRequest, "the most")
	expect(t, put("acme", "S0", secretHosts, 1), "", "")
}

func TestSecretsReachOtherNodesAndOutliveRedissLoss(t *testing.T) {
	server := redistest.Start(t)
	a, b := node(t, server.Client()), node(t, server.Client())
	caller := must(b.Authenticate(a.tenantWithKey("acme").Key))
	a.tenantWithKey("reborn")
	for _, name := range []string{"AGAIN", "CHANGED", "DELETED"} {
		a.putSecret("acme", name, "old")
	}
	a.putSecret("reborn", "A", "old")
	stop := b.follow()
	eventually(t, "the secret arrived", func() bool { _, ok := b.SealedSecret(caller, "DELETED"); return ok })
	server.Save()

	expect(t, a.DeleteSecret(t.Context(), "acme", "AGAIN"), "", "")
	a.putSecret("acme", "AGAIN", "new")
	a.putSecret("acme", "CHANGED", "new")
	expect(t, a.DeleteTenant(t.Context(), "reborn"), "", "")
	a.tenantWithKey("reborn")
	expect(t, a.DeleteSecret(t.Context(), "acme", "DELETED"), "", "")
	eventually(t, "the deletion arrived", func() bool { _, ok := b.SealedSecret(caller, "DELETED"); return !ok })
	stop()

	server.Crash()
	late := node(t, server.Client())
	late.putSecret("reborn", "B", "for the deleted tenant")
	a.follow()
	eventually(t, "the data was restored", func() bool { return len(must(late.Secrets("acme"))) == 2 })
	for _, n := range []*fixture{a, late, node(t, server.Client())} {
		n.holds("acme/AGAIN=new acme/CHANGED=new")
	}
}

func TestSecretsAreImportedSealed(t *testing.T) {
	from, to := setUp(t), setUp(t)
	from.tenantWithKey("acme")
	from.putSecret("acme", "A", "box")
	for _, want := range []int{1, 0} {
		if got := must(to.Import(t.Context(), from.file())); got.Secrets != want || !reflect.DeepEqual(to.another().file().Secrets, from.file().Secrets) {
			t.Errorf("got %+v", got)
		}
	}
	refused := func(want string, change func(*api.Export)) {
		t.Helper()
		file := from.file()
		change(&file)
		_, err := to.Import(t.Context(), file)
		expect(t, err, api.CodeInvalidRequest, want)
	}
	refused("a different secret", func(e *api.Export) { e.Secrets[0].Sealed = []byte("other") })
	refused("secrets[0].tenant", func(e *api.Export) { e.Secrets[0].Tenant = "absent" })
	refused("secrets[0].name", func(e *api.Export) { e.Secrets[0].Name = "PATH" })
	refused("twice", func(e *api.Export) { e.Secrets = append(e.Secrets, e.Secrets...) })
	expect(t, to.DeleteSecret(t.Context(), "acme", "A"), "", "")
	refused("was deleted here", func(*api.Export) {})
	to.holds("")
}
