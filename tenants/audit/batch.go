package audit

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rung/rung/api"
)

const (
	maxBatchRecords = 512
	// maxBatchSpan bounds the time between a batch's records, so that a query knows which batches to read.
	maxBatchSpan = int64(time.Second / time.Microsecond)
	// maxTextBytes and maxListItems bound a record's size, whatever it is given.
	maxTextBytes = 2048
	maxListItems = 32

	timeKeyBytes = 16
)

// timeKey starts a batch's key, with the time of its newest record in Unix microseconds.
func timeKey(micros int64) string { return fmt.Sprintf("%0*x", timeKeyBytes, max(micros, 0)) }

func timeOfKey(key string) int64 {
	micros, _ := strconv.ParseInt(key[:min(len(key), timeKeyBytes)], 16, 64)
	return micros
}

// words are a record's texts that repeat. A batch spells each out once, and then refers to it.
// Raise ledger.Format with any change after which a stored batch would be misread.
func words(r *api.AuditRecord) [20]*string {
	route := &r.Route
	return [...]*string{
		(*string)(&r.Kind), &r.Node, &r.Tenant, &r.Key, &r.User, &r.Outcome, &r.Detail, &r.Action, &r.Remote,
		&r.Language, &r.Image, (*string)(&r.Pin), (*string)(&r.Tier),
		(*string)(&route.Author), (*string)(&route.Reach), (*string)(&route.Tenancy),
		(*string)(&route.ClimbedFrom), (*string)(&route.StandIn), &route.Node, &route.Runtime,
	}
}

// durations are in milliseconds, and are stored as whole microseconds.
func durations(r *api.AuditRecord) [4]*float64 {
	return [...]*float64{&r.TotalMS, &r.Usage.QueueMS, &r.Usage.RunMS, &r.Usage.CPUMS}
}

func flags(r *api.AuditRecord) [2]*bool { return [...]*bool{&r.Override, &r.Route.Warm} }

// hasExtras is the bit, after those of flags, of a record that ends with a session, secrets and denials.
const hasExtras = 1 << 2

// hasProtocol is the bit of a record that has its protocol after all else.
const hasProtocol = 1 << 3

// A word is stored as noWord, as newWord and its text, or as its place in the batch, from firstWord on.
const (
	noWord = iota
	newWord
	firstWord
)

// packer builds a batch.
type packer struct {
	data    []byte
	records int
	places  map[string]int64
	// The times are in Unix microseconds.
	last, oldest, newest int64
}

func (p *packer) reset() {
	clear(p.places)
	*p = packer{data: p.data[:0], places: p.places}
}

func (p *packer) fits(t time.Time) bool {
	return p.records < maxBatchRecords && max(p.newest, t.UnixMicro())-min(p.oldest, t.UnixMicro()) <= maxBatchSpan
}

func (p *packer) add(r *api.AuditRecord) {
	at := r.Time.UnixMicro()
	if p.records == 0 {
		p.oldest, p.newest = at, at
	}
	p.number(at - p.last)
	p.records, p.last, p.oldest, p.newest = p.records+1, at, min(p.oldest, at), max(p.newest, at)
	p.text(r.ID)
	var buffer [32]byte
	hash, _ := hex.AppendDecode(buffer[:0], []byte(r.CodeSHA256))
	p.text(string(hash))
	for _, word := range words(r) {
		p.word(*word)
	}
	for _, ms := range durations(r) {
		p.number(int64(math.Round(*ms * 1000)))
	}
	var bits int64
	for i, flag := range flags(r) {
		if *flag {
			bits |= 1 << i
		}
	}
	if r.Session != "" || len(r.Secrets) > 0 || len(r.Denied) > 0 {
		bits |= hasExtras
	}
	if r.Protocol != "" {
		bits |= hasProtocol
	}
	for _, n := range [...]int64{bits, int64(r.ExitCode), int64(r.Route.Score), r.Usage.PeakMemoryBytes} {
		p.number(n)
	}
	packList(p, r.Route.Allowed)
	packList(p, r.Route.Reasons)
	if bits&hasExtras != 0 {
		p.extras(r)
	}
	if bits&hasProtocol != 0 {
		p.word(r.Protocol)
	}
}

func (p *packer) extras(r *api.AuditRecord) {
	p.word(r.Session)
	packList(p, r.Secrets)
	denied := r.Denied[:min(len(r.Denied), maxListItems)]
	p.number(int64(len(denied)))
	for _, denial := range denied {
		p.word(denial.Host)
		p.word(denial.Rule)
		p.word(denial.Message)
		p.number(int64(denial.Count))
	}
}

func (p *packer) number(n int64) { p.data = binary.AppendVarint(p.data, n) }

func (p *packer) text(s string) {
	s = s[:min(len(s), maxTextBytes)]
	p.number(int64(len(s)))
	p.data = append(p.data, s...)
}

func (p *packer) word(s string) {
	if s = s[:min(len(s), maxTextBytes)]; s == "" {
		p.number(noWord)
	} else if place, ok := p.places[s]; ok {
		p.number(place)
	} else {
		if p.places == nil {
			p.places = map[string]int64{}
		}
		// The text may lie in a buffer that the HTTP server reuses.
		p.places[strings.Clone(s)] = firstWord + int64(len(p.places))
		p.number(newWord)
		p.text(s)
	}
}

func packList[S ~string](p *packer, list []S) {
	list = list[:min(len(list), maxListItems)]
	p.number(int64(len(list)))
	for _, item := range list {
		p.word(string(item))
	}
}

var errDamaged = errors.New("it is cut short or damaged")

// unpacker reads a batch. After an error it gives only zeros.
type unpacker struct {
	data  []byte
	words []string
	last  int64
	err   error
}

func (u *unpacker) record() (r api.AuditRecord) {
	u.last += u.number()
	r.Time, r.ID, r.CodeSHA256 = time.UnixMicro(u.last).UTC(), string(u.text()), hex.EncodeToString(u.text())
	for _, word := range words(&r) {
		*word = u.word()
	}
	for _, ms := range durations(&r) {
		*ms = float64(u.number()) / 1000
	}
	bits := u.number()
	for i, flag := range flags(&r) {
		*flag = bits&(1<<i) != 0
	}
	r.ExitCode, r.Route.Score, r.Usage.PeakMemoryBytes = int(u.number()), int(u.number()), u.number()
	r.Route.Allowed, r.Route.Reasons = unpackList[api.Tier](u), unpackList[string](u)
	if bits&hasExtras != 0 {
		r.Session, r.Secrets = u.word(), unpackList[string](u)
		for range u.upTo(maxListItems) {
			r.Denied = append(r.Denied, api.Denial{Host: u.word(), Rule: u.word(), Message: u.word(), Count: int(u.number())})
		}
	}
	if bits&hasProtocol != 0 {
		r.Protocol = u.word()
	}
	return r
}

func (u *unpacker) number() int64 {
	n, size := binary.Varint(u.data)
	if size <= 0 {
		u.data, u.err = nil, errDamaged
		return 0
	}
	u.data = u.data[size:]
	return n
}

// upTo reads a number from zero to limit.
func (u *unpacker) upTo(limit int) int {
	n := u.number()
	if n < 0 || n > int64(limit) {
		u.data, u.err = nil, errDamaged
		return 0
	}
	return int(n)
}

func (u *unpacker) text() (text []byte) {
	size := u.upTo(maxTextBytes)
	if size > len(u.data) {
		u.data, u.err = nil, errDamaged
		return nil
	}
	text, u.data = u.data[:size], u.data[size:]
	return text
}

func (u *unpacker) word() string {
	switch place := u.upTo(firstWord + len(u.words) - 1); place {
	case noWord:
		return ""
	case newWord:
		u.words = append(u.words, string(u.text()))
		return u.words[len(u.words)-1]
	default:
		return u.words[place-firstWord]
	}
}

func unpackList[S ~string](u *unpacker) []S {
	n := u.upTo(maxListItems)
	if n == 0 {
		return nil
	}
	list := make([]S, n)
	for i := range list {
		list[i] = S(u.word())
	}
	return list
}
