package qualify

import (
	"archive/zip"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	kit "github.com/warmgate/warmgate/internal/testkit"
	"github.com/warmgate/warmgate/probes"
	"github.com/warmgate/warmgate/probes/result"
)

const (
	resultFile   = "qualification.json"
	frozenIndex  = "evidence/qualify/index.json"
	frozenFolder = "evidence/qualify/attached-pd-attached"
	bothPass     = passSplit + " " + passSplit
)

// frozen unpacks the output of a run on simulated vLLM, 2P1D, rr and exact. Users keep such folders: never make it anew.
func frozen(t *testing.T) (out string) {
	archive, err := zip.OpenReader("testdata/evidence-v1.zip")
	kit.Must(t, err)
	defer archive.Close()
	out = t.TempDir()
	kit.Must(t, os.CopyFS(out, archive))
	return out
}

func readResult(t *testing.T, out string) *result.Qualification {
	r, err := result.Read(filepath.Join(out, resultFile))
	kit.Must(t, err)
	return r.(*result.Qualification)
}

// damage does something to a file or folder.
type damage func(path string) error

func replacing(pattern, replacement string) damage {
	return func(path string) error {
		content, err := os.ReadFile(path)
		if at := regexp.MustCompile(pattern).FindIndex(content); at != nil {
			return os.WriteFile(path, slices.Concat(content[:at[0]], []byte(replacement), content[at[1]:]), 0o644)
		}
		return errors.Join(err, errors.New("nothing matches "+pattern))
	}
}

func editingRows(edit func([]result.Cell) []result.Cell) damage {
	return func(path string) error {
		r, err := result.Read(path)
		if err != nil {
			return err
		}
		q, edited := r.(*result.Qualification), &strings.Builder{}
		q.Rows = edit(q.Rows)
		return errors.Join(result.Encode(edited, q), os.WriteFile(path, []byte(edited.String()), 0o644))
	}
}

func reviewed(q *result.Qualification) (n int) {
	for _, row := range q.Rows {
		if row.IndependentReview {
			n++
		}
	}
	return n
}

func expectVerified(t *testing.T, out string) {
	t.Helper()
	_, err := Verify(out)
	kit.Must(t, err)
	saved := readResult(t, out)
	kit.Equal(t, "statuses", statuses(saved), bothPass)
	kit.Equal(t, "reviewed", reviewed(saved), 2)
	kit.Equal(t, "the run's own statuses", saved.Rows[0].RunStatus+saved.Rows[1].RunStatus, "")
}

func expectError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got error %v, want one with %q", err, words)
	}
}

func TestFrozenEvidenceVerifiesWithOrWithoutItsResult(t *testing.T) {
	t.Parallel()
	out := frozen(t)
	kit.Equal(t, "reviewed at first", reviewed(readResult(t, out)), 0)
	expectVerified(t, out)
	kit.Must(t, os.Remove(filepath.Join(out, resultFile)))
	expectVerified(t, out)
}

func TestVerifyCatchesDamagedEvidenceUntilItIsRestored(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		path   string
		damage damage
		named  string
	}{
		"edited record":   {frozenFolder + "/records.jsonl", replacing(`"worker":"p2"`, `"worker":"p1"`), "records.jsonl was edited"},
		"last line cut":   {frozenFolder + "/records.jsonl", replacing(`(?m)^.*"teardown".*\n`, ""), "records.jsonl was edited or cut"},
		"emptied":         {frozenFolder + "/records.jsonl", func(path string) error { return os.Truncate(path, 0) }, "records.jsonl was edited or cut"},
		"missing records": {frozenFolder + "/records.jsonl", os.Remove, "records.jsonl is missing"},
		"edited log":      {frozenFolder + "/router-exact.log", replacing("attested", "detested"), "router-exact.log was edited"},
		"missing log":     {frozenFolder + "/router-rr.log", os.Remove, "router-rr.log is missing"},
		"edited sums":     {frozenFolder + "/SHA256SUMS", replacing(`.*router-rr.log\n`, ""), "SHA256SUMS was edited"},
		"missing folder":  {frozenFolder, os.RemoveAll, "is missing"},
		"edited index":    {frozenIndex, replacing(`"rr",`, ""), "index.json: it was edited"},
		"cut index":       {frozenIndex, func(path string) error { return os.Truncate(path, 100) }, "index.json: it was edited or cut"},
		"missing index":   {frozenIndex, os.Remove, "index.json"},
	} {
		inParallel(t, name, func(t *testing.T) {
			out := frozen(t)
			kit.Must(t, editingRows(func(rows []result.Cell) []result.Cell {
				rows[0].IndependentReview = true // as by an earlier review
				return rows
			})(filepath.Join(out, resultFile)))
			kit.Must(t, c.damage(filepath.Join(out, c.path)))
			q, err := Verify(out)
			if c.path == frozenIndex {
				expectError(t, err, c.named)
			} else {
				expectError(t, err, "does not bear out 2")
				for _, row := range q.Rows {
					expectRow(t, row, evidenceAltered, c.named)
					kit.Equal(t, "the run's status", row.RunStatus, passSplit)
				}
			}
			_, badInput := errors.AsType[probes.InputError](err)
			kit.Equal(t, "taken for bad usage", badInput, false)
			kit.Equal(t, "reviewed", reviewed(readResult(t, out)), 0)

			restoreEvidence(t, out)
			expectVerified(t, out)
		})
	}
}

func restoreEvidence(t *testing.T, out string) {
	kit.Must(t, os.RemoveAll(filepath.Join(out, "evidence")))
	kit.Must(t, os.Rename(filepath.Join(frozen(t), "evidence"), filepath.Join(out, "evidence")))
}

func TestVerifyDoesNotTakeItsOwnFindingForTheRuns(t *testing.T) {
	t.Parallel()
	out := frozen(t)
	kit.Must(t, errors.Join(os.Remove(filepath.Join(out, resultFile)), os.RemoveAll(filepath.Join(out, frozenFolder))))
	for range 2 {
		q, _ := Verify(out)
		kit.Equal(t, "statuses", statuses(q), evidenceAltered+" "+evidenceAltered)
	}
	restoreEvidence(t, out)
	expectVerified(t, out)
}

func TestVerifyIgnoresAndReportsAnEditedResult(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		damage   damage
		err      string
		reviewed int
	}{
		"edited verdict": {editingRows(func(rows []result.Cell) []result.Cell {
			rows[1].Status = "PASS_INDEPENDENT_3P2D_TRANSFER_SELECTION_AND_NEW_REQUEST_RECOVERY"
			return rows
		}), "does not bear out 1", 1},
		"verdict edited behind the run's": {editingRows(func(rows []result.Cell) []result.Cell {
			rows[1].Status, rows[1].RunStatus = "PASS_ALL", rows[1].Status
			return rows
		}), "does not bear out 1", 1},
		"dropped row": {editingRows(func(rows []result.Cell) []result.Cell { return rows[1:] }), "does not bear out 1", 1},
		"added row":   {editingRows(func(rows []result.Cell) []result.Cell { return append(rows, rows[0]) }), "does not bear out 1", 2},
		"cut":         {func(path string) error { return os.Truncate(path, 100) }, "could not be read", 2},
	} {
		inParallel(t, name, func(t *testing.T) {
			out := frozen(t)
			kit.Must(t, c.damage(filepath.Join(out, resultFile)))
			_, err := Verify(out)
			expectError(t, err, c.err)
			kit.Equal(t, "statuses", statuses(readResult(t, out)), bothPass)
			kit.Equal(t, "reviewed", reviewed(readResult(t, out)), c.reviewed)
		})
	}
}

func TestVerifyRefusesAFolderWithoutEvidence(t *testing.T) {
	_, err := Verify(t.TempDir())
	_, badInput := errors.AsType[probes.InputError](err)
	expectError(t, err, "holds no evidence")
	kit.Equal(t, "bad input", badInput, true)
}
