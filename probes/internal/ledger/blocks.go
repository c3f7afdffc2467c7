package ledger

import (
	"time"
)

// BlockKey is what is known not to launch.
type BlockKey struct {
	GPUType   string `json:"gpu_type"`
	Framework string `json:"framework"`
	TaskType  string `json:"task_type"`
	Signature string `json:"signature"`
}

// Block is an entry of the denylist, recorded after a failed launch.
type Block struct {
	ID int64 `json:"id"`
	BlockKey
	Build string `json:"-"` // JSON, in a form that belongs to package denylist

	// The evidence of the latest failure.
	Model  string `json:"model"`
	Detail string `json:"detail"`
	Logs   string `json:"logs"`

	Failures int       `json:"evidence_count"`
	Learned  time.Time `json:"learned"`
	Expires  time.Time `json:"expires"`
}

// Blocks lists the blocks that have not expired by now, oldest first.
func (tx Tx) Blocks(now time.Time) ([]Block, error) {
	return collect(tx, func(b *Block) []any {
		return []any{&b.ID, &b.GPUType, &b.Framework, &b.TaskType, &b.Signature, &b.Build, &b.Model, &b.Detail, &b.Logs, &b.Failures, unixMillis{&b.Learned}, unixMillis{&b.Expires}}
	}, `SELECT id, gpu_type, framework, task_type, signature, build, model, detail, logs, failures, learned, expires
		FROM blocks WHERE expires > ? ORDER BY id`, now.UnixMilli())
}

// AddBlock records b, or one more failure of the block with its key.
func (tx Tx) AddBlock(b Block) error {
	return tx.exec(`INSERT INTO blocks (gpu_type, framework, task_type, signature, build, model, detail, logs, failures, learned, expires)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 1, ?9, ?10)
		ON CONFLICT DO UPDATE SET build = ?5, model = ?6, detail = ?7, logs = ?8, failures = failures + 1, expires = ?10`,
		b.GPUType, b.Framework, b.TaskType, b.Signature, b.Build, b.Model, b.Detail, b.Logs, b.Learned.UnixMilli(), b.Expires.UnixMilli())
}

// RemoveBlock removes a block, and reports whether there was one.
func (tx Tx) RemoveBlock(id int64) (bool, error) {
	return scalar[bool](tx, `DELETE FROM blocks WHERE id = ? RETURNING true`, id)
}

// SwapVersion records the version that a framework has just reported, and returns the one before, if any.
func (tx Tx) SwapVersion(gpuType, framework, version string) (before string, err error) {
	before, err = scalar[string](tx, `SELECT version FROM engine_versions WHERE gpu_type = ? AND framework = ?`, gpuType, framework)
	if err != nil {
		return "", err
	}
	return before, tx.exec(`INSERT OR REPLACE INTO engine_versions VALUES (?, ?, ?)`, gpuType, framework, version)
}
