package egress

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"html"
	"io"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
)

func maskOf(values ...string) *mask {
	var secrets []Secret
	for _, v := range values {
		secrets = append(secrets, Secret{Value: hide(v)})
	}
	return newMask(secrets, new(formCache))
}

func TestCommonEncodingsAreMasked(t *testing.T) {
	const odd = `p@ss "w/o"+<r&d>\~?>?>'`
	m, marshalled := maskOf(odd), strings.Trim(string(sure(json.Marshal(odd))), `"`)
	for _, form := range []string{
		odd, strings.ToUpper(odd), url.QueryEscape(odd), url.PathEscape(odd), marshalled, html.EscapeString(odd), hex.EncodeToString([]byte(odd)),
		`p@ss \"w/o\"+<r&d>\\~?>?>'`, `p@ss \"w\/o\"+<r&d>\\~?>?>'`, // Python's JSON, and PHP's
		`p%40ss%20%22w%2Fo%22%2B%3Cr%26d%3E%5C~%3F%3E%3F%3E'`, `p%40ss%20%22w/o%22%2B%3Cr%26d%3E%5C~%3F%3E%3F%3E%27`, // encodeURIComponent, and quote
	} {
		is(t, m.text("("+form+")"), "("+strings.Repeat("*", len(form))+")")
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
		for before := range 6 {
			encoded := encoding.EncodeToString([]byte(strings.Repeat("u", before) + odd + "after"))
			for _, form := range []string{encoded, url.QueryEscape(encoded)} {
				if got := m.text(form); strings.Count(got, "*") < len(odd)*8/6-1 {
					t.Errorf("%s became %s", form, got)
				}
			}
		}
	}
}

// pieces gives its data in reads of random sizes.
type pieces struct {
	data   []byte
	random *rand.Rand
}

func (p *pieces) Read(to []byte) (int, error) {
	if len(p.data) == 0 {
		return 0, io.EOF
	}
	n := copy(to, p.data[:1+p.random.IntN(min(len(p.data), 40))])
	p.data = p.data[n:]
	return n, nil
}

func TestAStreamIsMaskedAsAWholeWouldBe(t *testing.T) {
	values := []string{"abababab", "babABABAc", "a b/c+d\"e"}
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		m := maskOf(values[:1+seed%3]...)
		var text []byte
		for range 30 {
			form := m.forms[random.IntN(len(m.forms))]
			text = append(text, [][]byte{form, bytes.ToUpper(form), form[:random.IntN(len(form))], {byte(random.Uint32())}, {'\n'}}[random.IntN(5)]...)
		}
		want := bytes.Clone(text)
		for i := range text {
			for _, form := range m.forms {
				if end := i + len(form); end <= len(text) && bytes.EqualFold(text[i:end], form) {
					copy(want[i:], bytes.Repeat([]byte("*"), len(form)))
				}
			}
		}
		var masked io.Reader = &maskedReader{mask: m, from: &pieces{text, random}}
		if seed%2 == 0 {
			masked = iotest.OneByteReader(masked)
		}
		if got := sure(io.ReadAll(masked)); !bytes.Equal(got, want) {
			t.Fatalf("seed %d:\n%q, want\n%q", seed, got, want)
		}
	}
}

func TestWhatIsHeldBackSaysNothingOfTheSecret(t *testing.T) {
	for text, want := range map[string]string{
		"guess: sk-live-a": "guess: ", "guess: sk-live-z": "guess: ", "guess: qqqqqqqqq": "guess: ", "sk-live\n": "sk-live\n", `{"a":"sk"}`: `{"a":"sk"}`,
	} {
		got, _ := io.ReadAll(&maskedReader{mask: maskOf("sk-live-abcdef"), from: multi(text, iotest.ErrReader(io.ErrUnexpectedEOF))})
		is(t, string(got), want)
	}
}

func TestFoldingChangesOnlyCapitals(t *testing.T) {
	for b := range 256 {
		want := byte(b)
		if 'A' <= b && b <= 'Z' {
			want += 'a' - 'A'
		}
		is(t, string(appendFolded([]byte("X"), bytes.Repeat([]byte{byte(b)}, 11))), "X"+string(bytes.Repeat([]byte{want}, 11)))
	}
}

func BenchmarkMask(b *testing.B) {
	random, m := make([]byte, 3<<20), maskOf("sk-proj-4f9Zqx7TbWm2Lk8Hs0Vd3Nc6Ye1Ru5Ga")
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	for name, data := range map[string][]byte{"binary": random, "text": base64.StdEncoding.AppendEncode(nil, random)} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			for b.Loop() {
				_ = copyBody(io.Discard, &maskedReader{mask: m, from: bytes.NewReader(data)}, nil)
			}
		})
	}
}
