package throttle

import (
	"net"
	"net/netip"
	"testing"
	"time"
)

func TestGuesses(t *testing.T) {
	const freeGuesses, guessEvery = 5, 12 * time.Second
	var g Guesses
	try := func(client netip.Addr, right bool, now time.Time) time.Duration {
		return g.Try(Pace{freeGuesses, guessEvery}, net.TCPAddrFromAddrPort(netip.AddrPortFrom(client, 1)), right, now)
	}
	now, addr := time.Unix(1e9, 0), netip.MustParseAddr
	expect := func(client string, right bool, want time.Duration) {
		t.Helper()
		if wait := try(addr(client), right, now); wait != want {
			t.Errorf("%s waits %v, want %v", client, wait, want)
		}
	}
	for range freeGuesses {
		expect("192.0.2.1", true, 0)
		expect("192.0.2.1", false, 0)
		expect("2001:db8::1", false, 0)
	}
	expect("192.0.2.1", true, guessEvery)
	expect("::ffff:192.0.2.1", false, guessEvery)
	expect("2001:db8::2", false, guessEvery)
	expect("192.0.2.2", false, 0)
	expect("2001:db8:0:1::1", false, 0)
	now = now.Add(guessEvery)
	expect("192.0.2.1", false, 0)
	expect("192.0.2.1", false, guessEvery)

	for i := range maxGuessers + freeGuesses {
		try(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), false, now)
	}
	if expect("192.0.2.9", false, guessEvery); len(g.buckets) > maxGuessers+1 {
		t.Errorf("it holds %d addresses", len(g.buckets))
	}
}
