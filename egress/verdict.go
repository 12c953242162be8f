package egress

import (
	"fmt"
	"net/http"
	"strings"
)

// rule names the check that decided.
type rule uint8

const (
	allowed rule = iota

	// Denials: the proxy wouldn't.
	badRequest
	badHost
	notAllowed
	privateAddress
	ownService
	tlsNameMismatch
	hostMismatch
	wrongProtocol
	secretNeedsTLS
	unmaskable
	unverified
	policyEnded
	connectionLimit
	byteLimit
	timeLimit

	// Failures: it would have, but couldn't.
	resolveFailed
	connectFailed
	upstreamFailed
	badReply
	idle
)

var rules = [...]struct {
	name   string
	status int
}{
	allowed:         {"allowed", http.StatusOK},
	badRequest:      {"bad_request", http.StatusBadRequest},
	badHost:         {"bad_host", http.StatusForbidden},
	notAllowed:      {"not_allowed", http.StatusForbidden},
	privateAddress:  {"private_address", http.StatusForbidden},
	ownService:      {"own_service", http.StatusForbidden},
	tlsNameMismatch: {"tls_name_mismatch", http.StatusForbidden},
	hostMismatch:    {"host_mismatch", http.StatusForbidden},
	wrongProtocol:   {"wrong_protocol", http.StatusForbidden},
	secretNeedsTLS:  {"secret_needs_tls", http.StatusForbidden},
	unmaskable:      {"unmaskable", http.StatusForbidden},
	unverified:      {"unverified", http.StatusBadGateway},
	policyEnded:     {"policy_ended", http.StatusForbidden},
	connectionLimit: {"connection_limit", http.StatusTooManyRequests},
	byteLimit:       {"byte_limit", http.StatusForbidden},
	timeLimit:       {"time_limit", http.StatusRequestTimeout},
	resolveFailed:   {"resolve_failed", http.StatusBadGateway},
	connectFailed:   {"connect_failed", http.StatusBadGateway},
	upstreamFailed:  {"upstream_failed", http.StatusBadGateway},
	badReply:        {"bad_reply", http.StatusBadGateway},
	idle:            {"idle", http.StatusGatewayTimeout},
}

func (r rule) String() string { return rules[r].name }

func (r rule) denies() bool { return r != allowed && r < resolveFailed }

const maxMessageBytes = 400

// verdict is a decision. Functions that return one return nil to go on.
type verdict struct {
	rule rule
	// message is for the program, the run's reply and the audit.
	message string
	// cause is for the log alone, since it may name the operator's addresses.
	cause error
}

func (r rule) because(format string, args ...any) *verdict {
	return &verdict{rule: r, message: oneLine(fmt.Sprintf(format, args...), maxMessageBytes)}
}

func (v *verdict) from(cause error) *verdict {
	v.cause = cause
	return v
}

// reply says it in the status line too, which is all that most clients show of a refused CONNECT.
func (v *verdict) reply(host string) []byte {
	verb := "could not reach"
	if v.rule.denies() {
		verb = "denied"
	}
	text := fmt.Sprintf("Rung %s %s (%s): %s", verb, host, v.rule, v.message)
	return fmt.Appendf(nil, "HTTP/1.1 %d %s\r\nX-Rung-Rule: %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%[2]s\n",
		rules[v.rule].status, text, v.rule, len(text)+1)
}

// oneLine makes another's text safe in a status line, a log or a terminal.
func oneLine(text string, most int) string {
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, text)
}
