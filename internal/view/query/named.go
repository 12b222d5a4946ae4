package query

import "slices"

// NamesPath reports whether the filter's path, if it has one, takes in a file.
func (f *Filter) NamesPath(file string) bool {
	return f.paths == nil || slices.ContainsFunc(f.paths, touched{paths: []string{file}}.hasPath)
}

// Touches reports whether an event involved the filter's path, if it has one.
func (f *Filter) Touches(row Row) bool {
	return f.paths == nil || slices.ContainsFunc(f.paths, touches(row.Detail).hasPath)
}
