package compat_test

import "cmp"

var libreChatRow = protocol{
	run:  func(c caller) answer { return c.call("POST /v1/exec", fields{"lang": "py", "code": "print(1)"}) },
	post: posting("/v1/exec"),
	// The model is shown only a 200, so some refusals come in one.
	cause: func(a answer) string { return cmp.Or(a.text("error"), a.text("stderr")) },
	own: func(c caller) func(caller) answer {
		bucket := c.call("POST /v1/exec", fields{"lang": "py", "code": "open('a', 'w').close()"}).text("session_id")
		return func(c caller) answer { return c.call("GET /v1/files/"+bucket, nil) }
	},
}
