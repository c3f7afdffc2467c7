package result

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
)

func (*Qualification) schema() string { return QualificationSchema }

func (*Qualification) resembles(file gjson.Result) bool {
	return file.Get("rows.0.profileId").Exists() || file.Get("rows").Exists() && file.Get("engineVersions").Exists()
}

func (q *Qualification) finish(gjson.Result) error {
	statuses := []string{MatrixPassed, MatrixBlockers, MatrixInterrupted}
	if q.Schema == QualificationSchema && q.Status != "" && !slices.Contains(statuses, q.Status) {
		return &flawError{"/status", fmt.Sprintf("unknown status word %.60q: it must be one of %v", q.Status, statuses)}
	}
	for i, row := range q.Rows {
		at := fmt.Sprintf("/rows/%d", i)
		if err := cmp.Or(checkStatus(at+"/status", row.Status), checkGates(at+"/gates", row.Gates)); err != nil {
			return err
		}
	}
	return checkEach("/attempts", q.Attempts, Attempt.check)
}

// Recount sets Counts from the rows.
func (q *Qualification) Recount() {
	q.Counts = map[string]int{}
	for _, row := range q.Rows {
		q.Counts[row.Status]++
	}
}
