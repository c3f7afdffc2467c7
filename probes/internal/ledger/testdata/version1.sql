-- A ledger as version 1 wrote it. Never edit this: every later version must open it.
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
PRAGMA application_id = 0x57474c44;
PRAGMA user_version = 1;

INSERT INTO runs VALUES ('run', 2, 0);
INSERT INTO cases VALUES (1, 'run', 'vllm-cv-m');
INSERT INTO attempts VALUES (1, 1, 1, 'digest', 1000, 2000, 'fail', 'seal'), (1, 2, 2, 'digest', 3000, 0, '', '');
INSERT INTO holdings VALUES (7, 'launch', '{"group":42}');
