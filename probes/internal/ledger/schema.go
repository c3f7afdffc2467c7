package ledger

import (
	"errors"
	"fmt"
)

// applicationID marks a SQLite file as a ledger: "WGLD".
const applicationID = 0x57474c44

// migrations[n] takes a ledger from version n to n+1. A released one never changes.
var migrations = []string{`
CREATE TABLE runs (
	id       TEXT PRIMARY KEY,
	round    INTEGER NOT NULL,
	finished INTEGER NOT NULL
) STRICT;
CREATE TABLE cases (
	id   INTEGER PRIMARY KEY,
	run  TEXT NOT NULL REFERENCES runs,
	name TEXT NOT NULL,
	UNIQUE (run, name)
) STRICT;
CREATE TABLE attempts (
	case_id INTEGER NOT NULL REFERENCES cases,
	number  INTEGER NOT NULL,
	round   INTEGER NOT NULL,
	digest  TEXT NOT NULL,
	started INTEGER NOT NULL,
	ended   INTEGER NOT NULL DEFAULT 0,
	outcome TEXT NOT NULL DEFAULT '',
	seal    TEXT NOT NULL DEFAULT '',
	PRIMARY KEY (case_id, number)
) STRICT;
CREATE TABLE holdings (
	id     INTEGER PRIMARY KEY AUTOINCREMENT,
	kind   TEXT NOT NULL,
	record TEXT NOT NULL
) STRICT;
`, `
CREATE TABLE accounts (
	name        TEXT PRIMARY KEY,
	most_active INTEGER NOT NULL,
	reserved    INTEGER NOT NULL,
	recent_days INTEGER NOT NULL
) STRICT;
CREATE TABLE tasks (
	id              INTEGER PRIMARY KEY AUTOINCREMENT,
	account         TEXT NOT NULL REFERENCES accounts,
	model           TEXT NOT NULL,
	revision        TEXT NOT NULL,
	gpu_type        TEXT NOT NULL,
	framework       TEXT NOT NULL,
	task_type       TEXT NOT NULL,
	probe           TEXT NOT NULL,
	shape           TEXT NOT NULL,
	tensor_parallel INTEGER NOT NULL,
	profile         TEXT NOT NULL,
	plan            TEXT NOT NULL,
	remote_code     INTEGER NOT NULL,
	state           TEXT NOT NULL,
	status          TEXT NOT NULL DEFAULT '',
	reason          TEXT NOT NULL DEFAULT '',
	http_status     INTEGER NOT NULL DEFAULT 0,
	added           INTEGER NOT NULL,
	started         INTEGER NOT NULL DEFAULT 0,
	ended           INTEGER NOT NULL DEFAULT 0,
	claims          INTEGER NOT NULL DEFAULT 0,
	runner          TEXT NOT NULL DEFAULT '',
	folder          TEXT NOT NULL DEFAULT '',
	UNIQUE (account, model, revision, gpu_type, framework, task_type, probe, shape, tensor_parallel, profile)
) STRICT;
CREATE INDEX tasks_by_state ON tasks (state, id);
CREATE TABLE blocks (
	id        INTEGER PRIMARY KEY AUTOINCREMENT,
	gpu_type  TEXT NOT NULL,
	framework TEXT NOT NULL,
	task_type TEXT NOT NULL,
	signature TEXT NOT NULL,
	build     TEXT NOT NULL,
	model     TEXT NOT NULL,
	detail    TEXT NOT NULL,
	logs      TEXT NOT NULL,
	failures  INTEGER NOT NULL,
	learned   INTEGER NOT NULL,
	expires   INTEGER NOT NULL,
	UNIQUE (gpu_type, framework, task_type, signature)
) STRICT;
CREATE TABLE engine_versions (
	gpu_type  TEXT NOT NULL,
	framework TEXT NOT NULL,
	version   TEXT NOT NULL,
	PRIMARY KEY (gpu_type, framework)
) STRICT;
CREATE TABLE model_facts (
	model   TEXT PRIMARY KEY,
	facts   TEXT NOT NULL,
	fetched INTEGER NOT NULL
) STRICT;
`}

func migrate(tx Tx, steps []string) error {
	if err := checkWhole(tx); err != nil {
		return err
	}
	var owner, version, tables int
	var integrity string
	err := tx.querier.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema), (SELECT quick_check FROM pragma_quick_check LIMIT 1)
		FROM pragma_application_id, pragma_user_version`).Scan(&owner, &version, &tables, &integrity)
	switch {
	case err != nil:
		return fmt.Errorf("it cannot be read: %w", err)
	case integrity != "ok":
		return fmt.Errorf("it is corrupt: %q", integrity)
	case version < 0 || owner != applicationID && (owner != 0 || version != 0 || tables != 0):
		return errors.New("it is another program's database")
	case version > len(steps):
		return fmt.Errorf("its version %d is newer than this warmgate's %d", version, len(steps))
	case version == len(steps):
		return nil
	}
	for i, step := range steps[version:] {
		if _, err := tx.querier.Exec(step); err != nil {
			return fmt.Errorf("migrating to version %d: %w", version+i+1, err)
		}
	}
	_, err = tx.querier.Exec(fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d", applicationID, len(steps)))
	return err
}
