package egress

import (
	"net/url"
	"testing"
)

func loginAt(address, user string) Secret {
	u := sure(url.Parse(address))
	return sure(Credential([]string{u.Host}, user, "password")).At(u)
}

func TestAnHTTPSIndexsLoginIsNeverSentInTheClear(t *testing.T) {
	hosts := []string{"index.test:81"}
	r := setUp(t, Options{}, Policy{Allow: hosts, AllowPrivate: hosts, Secrets: []Secret{loginAt("https://index.test:81/", "ci")}})
	seen := r.witness("index.test:81")
	r.refused(r.get("http://index.test:81/"), "index.test:81", secretNeedsTLS)
	r.refused(r.connect("index.test:81").send("GET / HTTP/1.1\r\n\r\n").reply(), "index.test:81", secretNeedsTLS)
	is(t, len(seen), 0)

	r.with(func() { r.now.Secrets = []Secret{loginAt("http://index.test:81/", "ci")} })
	r.get("http://index.test:81/")
	is(t, (<-seen).Header.Get("Authorization"), basic("ci:password"))
}

func TestTwoIndexesOnOneHostKeepTheirOwnLogins(t *testing.T) {
	r := setUp(t, Options{}, Policy{Allow: []string{"index.test"}, Secrets: []Secret{
		loginAt("https://index.test/api/pypi/simple/", "pip"), loginAt("https://index.test/api/npm/", "npm"),
	}})
	seen := r.witness("index.test:443")
	for path, user := range map[string]string{"/api/pypi/simple/rich/": "pip", "/api/pypi/files/a.whl": "pip", "/api/npm/lodash": "npm", "/files/a.whl": "pip"} {
		r.get("https://index.test" + path)
		is(t, (<-seen).Header.Get("Authorization"), basic(user+":password"))
	}
}
