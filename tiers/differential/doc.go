// Package differential holds the test that a Python program gives the same
// answer on Wasm as on Linux, or else climbs. The programs are in testdata.
package differential
