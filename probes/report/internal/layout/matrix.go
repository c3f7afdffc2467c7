package layout

import (
	"cmp"
	"maps"
	"slices"
)

// Matrix shows outcomes by row and by column, each in the order first seen.
type Matrix []Entry

// Entry is a value at its place in a Matrix.
type Entry struct {
	Row    string
	Column Column
	Value
}

// Column has three headings, the widest first.
type Column [3]string

// A sheet is some of a matrix's columns, and the rows that have entries there.
type sheet struct {
	Heads [3][]span
	Rows  []sheetRow
}

// A span is a heading over one or more columns.
type span struct {
	Text         string
	First, Width int
}

type sheetRow struct {
	Name  string
	Slots [][]Value // more than one in a slot only if a file repeats a cell
}

// sheets cuts the matrix so that no sheet is wider than limit, which also keeps a sparse matrix small.
func (m Matrix) sheets(limit int) []sheet {
	rowRank, byColumn := map[string]int{}, map[Column][]Entry{}
	for _, entry := range m {
		rank(rowRank, entry.Row)
		byColumn[entry.Column] = append(byColumn[entry.Column], entry)
	}
	var sheets []sheet
	for columns := range slices.Chunk(m.columns(), limit) {
		rows := map[string]sheetRow{}
		for i, column := range columns {
			for _, entry := range byColumn[column] {
				if rows[entry.Row].Slots == nil {
					rows[entry.Row] = sheetRow{entry.Row, make([][]Value, len(columns))}
				}
				rows[entry.Row].Slots[i] = append(rows[entry.Row].Slots[i], entry.Value)
			}
		}
		sorted := slices.SortedFunc(maps.Values(rows), func(a, b sheetRow) int { return rowRank[a.Name] - rowRank[b.Name] })
		sheets = append(sheets, sheet{headings(columns), sorted})
	}
	return sheets
}

func (m Matrix) columns() []Column {
	seen, ranks := map[Column]bool{}, [3]map[string]int{{}, {}, {}}
	for _, entry := range m {
		seen[entry.Column] = true
		for level, heading := range entry.Column {
			rank(ranks[level], heading)
		}
	}
	return slices.SortedFunc(maps.Keys(seen), func(a, b Column) (order int) {
		for level, rank := range ranks {
			order = cmp.Or(order, rank[a[level]]-rank[b[level]])
		}
		return order
	})
}

func rank(ranks map[string]int, name string) {
	if _, seen := ranks[name]; !seen {
		ranks[name] = len(ranks)
	}
}

func headings(columns []Column) (heads [3][]span) {
	for level := range heads {
		for i, column := range columns {
			if i == 0 || !slices.Equal(column[:level+1], columns[i-1][:level+1]) {
				heads[level] = append(heads[level], span{Text: column[level], First: i})
			}
			heads[level][len(heads[level])-1].Width++
		}
	}
	return heads
}

// StartsGroup says whether a column is the first under one of the widest headings.
func (s sheet) StartsGroup(column int) bool {
	return slices.ContainsFunc(s.Heads[0], func(head span) bool { return head.First == column })
}

func (m Matrix) empty() bool { return len(m) == 0 }
