package api

// EventKind is the name of a server-sent event.
type EventKind string

// The events of a streamed run. EventRoute comes first, and EventDone or EventError last.
const (
	EventRoute  EventKind = "route"
	EventStdout EventKind = "stdout"
	EventStderr EventKind = "stderr"
	EventResult EventKind = "result"
	EventDone   EventKind = "done"
	EventError  EventKind = "error"
)

// Event is one step of a streamed run. Its kind says which other field is set.
type Event struct {
	Kind EventKind `json:"kind"`
	// Route is sent as it is, Text as {"text": …}, Result as it is, Reply as it is, and Error as an ErrorReply.
	Route  *Explanation `json:"route,omitempty"`
	Text   string       `json:"text,omitempty"`
	Result Bundle       `json:"result,omitempty"`
	Reply  *RunReply    `json:"reply,omitempty"`
	Error  *Error       `json:"error,omitempty"`
	// Last is true of the Result that is the value of a cell's last expression. It isn't sent to HTTP clients.
	Last bool `json:"last,omitempty"`
}
