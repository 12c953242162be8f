package pkgspec

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rung/rung/api"
)

func TestEntriesHaveOneSpelling(t *testing.T) {
	for entry, want := range map[string]string{
		"rich": "pip:rich", " Typing_Extensions ": "pip:typing-extensions", "pip:ruamel.yaml==0.18.*": "pip:ruamel-yaml==0.18.*",
		"a [ Two , one_x ] >= 1, <2": "pip:a[one-x,two]<2,>=1", "torch==2.1+cpu": "pip:torch==2.1+cpu", "a~=1.2,!=1.3": "pip:a!=1.3,~=1.2",
		"zipp": "pip:zipp", "npm:JSONStream": "npm:JSONStream", "npm:a@1.2": "npm:a@1.2", "npm:@scope/name": "npm:@scope/name",
		"npm:@a/b.js@>=1  <2 || ^3": "npm:@a/b.js@>=1 <2 || ^3", "npm:a@latest": "npm:a@latest",
	} {
		if got, err := Parse(entry, Pip); err != nil || got.String() != want || Check(entry) != nil {
			t.Errorf("%q gave %q, %v", entry, got, err)
		}
	}
}

func TestWhatIsNoPackageOfTheIndexIsRefused(t *testing.T) {
	for why, entries := range map[string][]string{
		"bytes":     {"", " ", "npm:", strings.Repeat("a", 513)},
		"options":   {"-r", "--index-url=x", "pip:-e.", "npm:--global"},
		"URLs":      {"https://a.test/b", "git+ssh://a.test/b", "a @ file:///b", "npm:a@npm:b", "npm:github:a/b", "cargo:a", "pip:npm:a"},
		"paths":     {".", "./a", "/a", "~/a", "a/b", `a\b`, "npm:user/repo", "npm:a@b/c", "a.whl", "a.zip[b]", "a-1.tar.gz", "npm:a.tgz", "npm:a@b.TAR"},
		"look like": {"a b", "a=1", "a==", "a[]", "a;python_version<'4'", "a --pre", "a\n", "a\n-r b", "é", "npm:a@", "npm:a@..", "npm:@a/b@c/d", "npm:@a/..", "npm:a==1"},
	} {
		for _, entry := range entries {
			if err := Check(entry); err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("%q gave %v, which should mention %q", entry, err, why)
			}
		}
	}
}

func TestABareNameFollowsTheLanguage(t *testing.T) {
	for language, want := range map[string]string{
		api.Python: "[npm:c pip:a pip:b]", api.Bash: "[npm:c pip:a pip:b]", api.TypeScript: "[npm:b npm:c pip:a]", api.JavaScript: "[npm:b npm:c pip:a]",
	} {
		if got, err := ParseList([]string{"b", "pip:A", "npm:c", "b", "pip:a"}, For(language)); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s gave %v, %v", language, got, err)
		}
	}
	if _, err := ParseList([]string{"a", "@b/c"}, Pip); Check("@b/c") != nil || err == nil || !strings.Contains(err.Error(), `packages[1]: "@b/c"`) {
		t.Errorf("one of npm's in a run of Python gave %v", err)
	}
	if _, err := ParseList(make([]string, maxEntries+1), Pip); err == nil || !strings.Contains(err.Error(), "at most 200") {
		t.Errorf("a long list gave %v", err)
	}
}

func TestNames(t *testing.T) {
	var names Names
	if err := names.UnmarshalText([]byte("Rich, acme_*,npm:lodash,npm:@acme/*")); err != nil {
		t.Fatal(err)
	}
	for entry, want := range map[string]bool{
		"rich[all]==1": true, "ACME.tools": true, "npm:lodash@4": true, "npm:@acme/a": true,
		"richer": false, "acme": false, "npm:rich": false, "lodash": false, "npm:@acmes/a": false,
	} {
		if s, _ := Parse(entry, Pip); names.Allow(s) != want || !Names(nil).Allow(s) {
			t.Errorf("%s should give %v", entry, want)
		}
	}
	for _, bad := range []string{"rich==1", "a,,b", "a*b"} {
		if new(Names).UnmarshalText([]byte(bad)) == nil {
			t.Errorf("%q was taken", bad)
		}
	}
}
