package metrics

import (
	"maps"
	"slices"
	"sync/atomic"
)

// maxModels bounds the model label, which adapters can multiply. Later models share otherModels.
const (
	maxModels   = 256
	otherModels = "(other)"
)

// modelSlot is the label value that a model has been given. Lost is set once another model has taken its place.
type modelSlot struct{ lost atomic.Bool }

// KeepModels says which models replicas list now. Any other keeps its series only until a new model needs the room.
// The function is called, from any goroutine, until the next replaces it.
func (m *Metrics) KeepModels(listed func(model string) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listed, m.unlisted = listed, slices.DeleteFunc(m.unlisted, listed)
	for model := range m.models {
		if !listed(model) && !slices.Contains(m.unlisted, model) {
			m.unlisted = append(m.unlisted, model)
		}
	}
}

// modelRoom is how many more models can have a label. The caller holds mu, as for modelLabel and takeSlot.
func (m *Metrics) modelRoom() int { return maxModels - len(m.models) + len(m.unlisted) }

func (m *Metrics) modelLabel(model string) string {
	if model == "" || m.modelRoom() > 0 || m.models[model] != nil {
		return model
	}
	return otherModels
}

// takeSlot returns the slot of what modelLabel gave, or nil for a label that names no model.
func (m *Metrics) takeSlot(label string) *modelSlot {
	if label == "" || label == otherModels || m.models[label] != nil {
		return m.models[label]
	}
	if len(m.models) == maxModels {
		oldest := m.unlisted[0]
		m.unlisted = slices.Delete(m.unlisted, 0, 1)
		m.models[oldest].lost.Store(true)
		delete(m.models, oldest)
		maps.DeleteFunc(m.series, func(key seriesKey, _ *series) bool { return key.model == oldest })
		m.deleteSeries("model", oldest)
		m.tenants.forgetModel(oldest)
	}
	if !m.listed(label) { // The model was unloaded before its first request ended.
		m.unlisted = append(m.unlisted, label)
	}
	m.models[label] = &modelSlot{}
	return m.models[label]
}

func (m *Metrics) queuedByLabel(byModel map[string]int) map[string]int {
	m.mu.RLock()
	defer m.mu.RUnlock()
	byLabel := map[string]int{}
	room := m.modelRoom() // for models that have had no request yet
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		label := model
		if model != "" && m.models[model] == nil {
			room--
			if room < 0 {
				label = otherModels
			}
		}
		byLabel[label] += byModel[model]
	}
	return byLabel
}
