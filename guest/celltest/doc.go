// Package celltest tests a session's interpreters, in real sandboxes.
package celltest
