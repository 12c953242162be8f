package quota

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/rung/rung/api"
)

// WriteCSV writes a report's rows under a header that names the columns as JSON does.
func WriteCSV(w io.Writer, report api.UsageReport) error {
	lines := [][]string{{"day", "tenant", "tier", "runs", "climbs", "cpu_seconds", "run_seconds"}}
	for _, row := range report.Rows {
		lines = append(lines, []string{
			inert(row.Day), inert(row.Tenant), inert(string(row.Tier)),
			strconv.FormatInt(row.Runs, 10), strconv.FormatInt(row.Climbs, 10),
			strconv.FormatFloat(row.CPUSeconds, 'f', 6, 64), strconv.FormatFloat(row.RunSeconds, 'f', 6, 64),
		})
	}
	return csv.NewWriter(w).WriteAll(lines)
}

// inert keeps a spreadsheet from taking text for a formula, and a terminal from taking it for a command.
func inert(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
	if strings.IndexAny(strings.TrimSpace(text), "=+-@＝＋－＠") == 0 {
		return "'" + text
	}
	return text
}
