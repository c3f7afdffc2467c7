package ledger

import (
	"bytes"
	"slices"
	"testing"
	"time"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes/result"
)

func column(l *Ledger, query string) ([]string, error) {
	return collect(l.Tx, func(text *string) []any { return []any{text} }, query)
}

func TestVersion1OpensWhole(t *testing.T) {
	l := opened(t, written(t, string(contents(t, "testdata/version1.sql"))))
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }
	gives(t, []Attempt{
		{Run: "run", Case: "vllm-cv-m", Number: 1, Round: 1, Digest: "digest", Started: at(1), Ended: at(2), Outcome: result.Fail, Seal: "seal"},
		{Run: "run", Case: "vllm-cv-m", Number: 2, Round: 2, Digest: "digest", Started: at(3)},
	})(l.Attempts("run"))
	gives(t, []Holding{{7, `{"group":42}`}})(l.Holdings("launch"))
	gives(t, 2)(l.BeginRound("run", false))

	// This fails if a released migration is edited.
	const schema = `SELECT sql FROM sqlite_schema WHERE sql NOTNULL ORDER BY name`
	fresh, err := column(opened(t, newPath(t)), schema)
	kit.Must(t, err)
	gives(t, fresh)(column(l, schema))
}

func TestEachMigrationRunsOnceInOrder(t *testing.T) {
	steps := []string{`CREATE TABLE log (step); INSERT INTO log VALUES ('a')`, `INSERT INTO log VALUES ('b')`, `INSERT INTO log VALUES ('c')`}
	for _, versions := range [][]int{{1, 2, 3}, {1, 1, 3, 3}, {3}} {
		path := newPath(t)
		for _, version := range versions {
			l, err := open(path, steps[:version])
			kit.Must(t, err)
			gives(t, []string{"a", "b", "c"}[:version])(column(l, `SELECT step FROM log ORDER BY rowid`))
			kit.Must(t, l.Close())
		}
		_, err := open(path, steps[:2])
		failsWith(t, err, "version 3 is newer than this warmgate's 2")
	}
}

func TestAFailedMigrationUndoesThoseBeforeIt(t *testing.T) {
	path := written(t, string(contents(t, "testdata/version1.sql")))
	before := contents(t, path)
	_, err := open(path, slices.Concat(migrations[:1], []string{`DROP TABLE holdings`, `DELETE FROM attempts; SELECT * FROM absent`}))
	failsWith(t, err, "migrating to version 3", "absent")
	kit.Equal(t, "the file is as it was", bytes.Equal(contents(t, path), before), true)
	gives(t, []Holding{{7, `{"group":42}`}})(opened(t, path).Holdings("launch"))
}
