package api

// MaxBatchRuns is the most runs that one batch may have.
const MaxBatchRuns = 100_000

// BatchRequest is the body of POST /run/batch.
type BatchRequest struct {
	// Base is what the runs have in common. It needs no Code if each of them has its own.
	Base RunRequest `json:"base,omitzero"`
	Runs []BatchRun `json:"runs"`
	// Concurrency, if set, is the most runs that are under way at once. The server may choose fewer.
	Concurrency int `json:"concurrency,omitempty"`
}

// BatchRun is laid over a batch's base. What it leaves nil or zero is the base's.
type BatchRun struct {
	Language string `json:"language,omitempty"`
	// Code, Stdin, Args, Network, Secrets and Packages replace the base's, even when empty.
	Code     *string  `json:"code,omitempty"`
	Stdin    *string  `json:"stdin,omitempty"`
	Args     []string `json:"args,omitzero"`
	Network  *Network `json:"network,omitempty"`
	Secrets  []string `json:"secrets,omitzero"`
	Packages []string `json:"packages,omitzero"`
	// Env, SealedSecrets and Files add to the base's, and replace those of the same name.
	Env           map[string]string `json:"env,omitempty"`
	SealedSecrets map[string]string `json:"sealed_secrets,omitempty"`
	Files         []InputFile       `json:"files,omitempty"`
	// Risk can only raise the base's.
	Risk Risk `json:"risk,omitzero"`
	// Limits replace the base's one by one.
	Limits Limits `json:"limits,omitzero"`
	Image  string `json:"image,omitempty"`
	User   string `json:"user,omitempty"`
	// Session and Context are refused, since runs in a session aren't isolated from each other.
	Session string `json:"session,omitempty"`
	Context string `json:"context,omitempty"`
}

// BatchLine is one line of a batch's reply: a run's reply, or else its Error.
type BatchLine struct {
	// Index is the run's place in the request's Runs, from 0.
	Index int `json:"index"`
	*RunReply
	Error *Error `json:"error,omitempty"`
}
