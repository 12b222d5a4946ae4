package effect

import (
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/judge/effect/inline"
	"github.com/fwlog/fwlog/internal/judge/effect/place"
	"github.com/fwlog/fwlog/internal/judge/effect/shell"
)

// A script may import a whole application, so one survey follows only this much, the nearest first.
const (
	maxImports     = 32
	maxImportsSize = 512 << 10
)

// moduleEndings are what an interpreter adds to a module's name to find its file.
var moduleEndings = map[inline.Language][]string{
	inline.Python:     {".py", "/__init__.py"},
	inline.JavaScript: {"", ".js", ".ts", ".mjs", ".cjs", ".mts", ".tsx", "/index.js", "/index.ts"},
}

// isFile reports whether a path of the workspace leads to something other than a folder.
func (c *command) isFile(name string) bool {
	file := c.places().Real(name)
	return place.Under(name, c.env.Workspace) && c.places().Exists(file) && !c.places().IsDir(file)
}

// moduleFile returns the workspace's file for a module's path, or "".
func (c *command) moduleFile(language inline.Language, module string) string {
	for _, ending := range moduleEndings[language] {
		if c.isFile(module + ending) {
			return module + ending
		}
	}
	// TypeScript names a module by what it is compiled to.
	if source, ok := strings.CutSuffix(module, ".js"); ok && c.isFile(source+".ts") {
		return source + ".ts"
	}
	return ""
}

// entryPoint returns the file that an interpreter runs, which a survey also finds when
// it is given a folder, or a name without its ending.
func (c *command) entryPoint(language inline.Language, script shell.Value) shell.Value {
	if c.env.survey == nil {
		return script
	}
	module := c.places().Locate(c.dir, script.Text).Path
	if _, written := c.written[module]; written {
		return script
	}
	if language == inline.Python {
		module += "/__main__"
	}
	if file := c.moduleFile(language, module); file != "" {
		return script.With(file)
	}
	return script
}

// importedFiles returns the workspace's files that an import in dir loads.
func (c *command) importedFiles(language inline.Language, dir, module string) (files []string) {
	if language == inline.JavaScript {
		if file := c.moduleFile(language, path.Join(dir, module)); file != "" && path.Ext(file) != ".json" {
			files = append(files, file)
		}
		return files
	}
	// Scripts often add a folder above them to Python's search path. Each package on the way is loaded too.
	for ; place.Under(dir, c.env.Workspace) && len(dir) > 1; dir = path.Dir(dir) {
		at := dir
		for part := range strings.SplitSeq(module, "/") {
			at = path.Join(at, part)
			if file := c.moduleFile(language, at); file != "" {
				files = append(files, file)
			}
			if !c.places().IsDir(c.places().Real(at)) {
				break
			}
		}
		if files != nil || strings.HasPrefix(module, ".") {
			break
		}
	}
	return files
}

// followImports surveys the workspace's modules that some code imports, and those that they do.
func (c *command) followImports(language inline.Language, modules []string) {
	survey, dir := c.env.survey, c.dir
	if survey == nil {
		return
	}
	if c.file.Path != "" {
		dir = path.Dir(c.file.Path)
	}
	for _, module := range modules {
		for _, file := range c.importedFiles(language, dir, module) {
			if file = c.places().Real(file); !slices.Contains(survey.imports, file) && !slices.Contains(survey.Scripts, file) {
				survey.imports = append(survey.imports, file)
			}
		}
	}
	if survey.importing {
		return // the loop below is under way
	}
	survey.importing = true
	for ; survey.followed < len(survey.imports); survey.followed++ {
		c.followImport(language, survey.imports[survey.followed])
	}
	survey.importing = false
}

func (c *command) followImport(language inline.Language, file string) {
	survey := c.env.survey
	c.noteRead(file)
	info, err := os.Stat(c.env.View.Path(file))
	if err != nil {
		c.Miss(err)
		return
	}
	if survey.followed >= maxImports || survey.importedSize+info.Size() > maxImportsSize {
		c.doubt(Doubt{Does: fmt.Sprintf("imports more than %d files or %d KiB, and the rest was not read", maxImports, maxImportsSize>>10)})
		return
	}
	survey.importedSize += info.Size()
	c.shell.Allow(2 * inspectWork * int(info.Size()))
	module := *c
	module.runFile(shell.Text(file), func(code shell.Value) { module.inspect(language, code) })
}
