// Package api holds the request, reply and error types of Rung's HTTP API.
package api
