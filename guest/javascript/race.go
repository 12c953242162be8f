//go:build race

package javascript

// raceDetector maps more memory than any limit on the compiler would allow.
const raceDetector = true
