//go:build !race

package javascript

const raceDetector = false
