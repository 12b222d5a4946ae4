package inline

import (
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// namesIn returns a program's strings of one word. A mention of the home counts as "~".
func namesIn(tokens tokenList) (names []string) {
	for i, t := range tokens {
		switch {
		case t.text == "HOME" || t.kind == name && (t.text == "homedir" || t.text == "home" && tokens.is(i-1, ".")):
			names = append(names, "~")
		case t.kind == text && t.text != "" && !strings.ContainsAny(t.text, " \n") && !tokens.isAny(i-1, "from import") && !tokens.isAny(i-2, "require import"):
			names = append(names, t.text)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// writers are the calls that change a file, and the names of the modes in which one is opened for that.
var (
	writers = set(`write_text write_bytes writeFile writeFileSync appendFile appendFileSync createWriteStream writeTextFile file_put_contents
		copy2 copyfile copytree copyFile copyFileSync cpSync rename renameSync symlink symlinkSync symlink_to chmod chmodSync
		unlink unlinkSync rmtree rmSync to_csv savefig FileUtils`)
	writeModes = set("w wb a ab w+ a+ r+ r+b wt at x xb")
)

// writesUnseen reports whether a program has more calls that write than found accounts for.
func writesUnseen(tokens tokenList, found []Action) bool {
	calls := 0
	for i, t := range tokens {
		switch {
		case t.kind == name && writers[t.text], t.kind == text && writeModes[t.text] && tokens.isAny(i-1, ", = (") && tokens.isAny(i+1, ", )"),
			tokens.isAny(i, "copy move remove replace write") && tokens.isAny(i-2, "shutil os Bun File"):
			calls++
		}
	}
	for _, action := range found {
		if action.Verb != Read && action.Verb != Request && action.Verb != Delete && action.Verb != Execute && !strings.Contains(action.Object, hole) {
			calls--
		}
	}
	return calls > 0
}

var wipingCall = lazyregexp.New(`\b(dropDatabase|drop_database|drop_all|dropAllTables|flushall|flushdb)\(|\bdb[.\[][\w.()'\]]+\.drop\(\)|` +
	`\b(deleteMany|delete_many)\((\{\})?\)|\b(remove|updateMany|update_many)\(\{\}|\.objects\.all\(\)\.delete\(\)|\.query\(\w+\)\.delete\(\)|` +
	`\b[A-Z]\w*(\.all)?\.(delete_all|destroy_all|update_all)\b|(::|->)truncate\(\)|\.sync\(\{force:true`)

// wipeIn returns a call of a database's library that empties a table or more, or "".
func wipeIn(tokens tokenList) string {
	var code strings.Builder
	for i, t := range tokens {
		switch {
		case t.kind == text || t.kind == pattern:
			code.WriteByte('\'')
		case t.kind == name && tokens.kind(i-1) == name:
			code.WriteString(" " + t.text)
		default:
			code.WriteString(t.text)
		}
	}
	return wipingCall.FindString(code.String())
}

var queriers = set("execute executescript exec query raw run sql prepare statement executeRaw executeRawUnsafe unsafe text")

// queriesIn returns the strings that are handed to calls which may take SQL.
func queriesIn(tokens tokenList) (queries []string) {
	for i, t := range tokens {
		if t.kind == text && (queriers[tokens.text(i-1)] || tokens.is(i-1, "(") && queriers[tokens.text(i-2)]) && !tokens.is(i+1, "+") {
			queries = append(queries, strings.ReplaceAll(t.text, `\n`, "\n"))
		}
	}
	return queries
}

// programsIn returns the programs that Python's subprocess module is told to start, or
// nil if there is one that is not spelled out, or any other way to start one.
func programsIn(tokens tokenList) (programs []string) {
	for i, t := range tokens {
		switch {
		case t.kind != name:
		case t.text == "subprocess" && verbs[tokens.text(i+2)] == Execute && tokens.is(i+4, "[") && tokens.kind(i+5) == text && !strings.Contains(tokens[i+5].text, hole):
			programs = append(programs, tokens[i+5].text)
		case t.text == "subprocess" && (tokens.isAny(i-1, "import ,") && !tokens.isAny(i+1, "as .") || tokens.isAny(i+2, "PIPE STDOUT DEVNULL")):
		case pythonModules[t.text] == Spawns, pythonSpawner.MatchString(t.text):
			return nil
		}
	}
	slices.Sort(programs)
	return slices.Compact(programs)
}
