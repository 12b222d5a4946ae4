// Package inline reads programs, and says what they visibly do.
//
// It looks at tokens and runs nothing. What a program imports from the project or
// its packages is taken on trust, as it is when a test calls it.
package inline

import (
	"slices"
	"strings"
)

// A Language is one that programs can be inspected in.
type Language int

// The languages. Nothing can be told of a program in an Other one.
const (
	Other Language = iota
	Python
	JavaScript
	Ruby
	// Script is PHP, R, Lua and others that are known only by some words.
	Script
	Perl
	Awk
	Sed
)

// A Report is what could be told of a program.
type Report struct {
	Signs Sign
	// Starts names the programs that it starts, if it spells out each and shows nothing else.
	Starts []string
	// Writes is set when it changes files whose names it does not spell out in place.
	Writes bool
	// Names are its strings that are one word, and so may be a path or an address.
	Names []string
	// Wipe is a call that empties a database, and Queries are the statements that it sends to one.
	Wipe    string
	Queries []string
	// Evaluates is set when it runs text as code, and Obtains when it also
	// decodes or downloads something.
	Evaluates, Obtains bool
	// Actions are what it plainly does to things that it spells out.
	Actions []Action
	// Cut is set when its calls are nested too deeply for all of them to be read.
	Cut bool
	// Imports are the paths of the modules that may be the project's. Only [InspectScript] lists them.
	Imports []string
}

// A Sign is a set of things that a program shows, beyond computing and using files.
type Sign uint8

// The signs.
const (
	// Requests is the use of a client that is given an address, and Connects any other use of the network.
	Requests Sign = 1 << iota
	Connects
	Spawns
	Hides
)

func (s Sign) String() string {
	switch {
	case s&Spawns != 0:
		return "it starts programs"
	case s&Hides != 0:
		return "what it does cannot be told"
	}
	return "it uses the network"
}

// LanguageOf returns the language of a script that begins with a "#!" line.
func LanguageOf(line string) Language {
	for _, word := range words(line) {
		if language := interpreters[strings.TrimRight(word, "0123456789")]; language != Other {
			return language
		}
	}
	return Other
}

var interpreters = byName(map[Language]string{Python: "python uv", JavaScript: "node bun deno tsx", Ruby: "ruby", Script: "php lua Rscript", Perl: "perl"})

// An Action is a call whose object is written in the program.
type Action struct {
	Verb Verb
	// Object is a path, which may begin with "~", a URL or a shell command.
	Object string
}

// A Verb is what an [Action] does.
type Verb int

// The verbs.
const (
	Read Verb = iota + 1
	Write
	Remove
	RemoveTree
	Execute
	Request
	// Delete is a request with that method.
	Delete
)

// Inspect reads a program. Text in it that is not known is marked by U+FFFC.
func Inspect(language Language, code string) Report {
	if language == Sed {
		return inspectSed(code)
	}
	tokens, clean := lex(language, code)
	return inspectTokens(language, code, tokens, clean)
}

func inspectTokens(language Language, code string, tokens tokenList, clean bool) (report Report) {
	report.Actions, report.Cut = actions(tokens)
	for i, t := range tokens {
		if t.kind == name {
			member := tokens.is(i-1, ".")
			isType := t.text == "Function" && !tokens.is(i+1, "(") && tokens.isAny(i-1, ": < | as extends instanceof")
			report.Evaluates = report.Evaluates || evaluators[t.text] && !member && !isType && (t.text != "exec" || language == Python)
			report.Obtains = report.Obtains || obtainers[t.text]
		} else if t.kind == text && t.text == "base64" {
			report.Obtains = true
		}
	}
	report.Names, report.Wipe, report.Queries = namesIn(tokens), wipeIn(tokens), queriesIn(tokens)
	report.Writes = writesUnseen(tokens, report.Actions)
	switch language {
	case Python:
		report.Signs = signsInPython(tokens)
	case JavaScript:
		report.Signs = signsInJavaScript(tokens)
	case Ruby, Script:
		report.Signs, clean = signsInWords(code), true
	case Perl:
		clean = onlySubstitutes(code) || readOnlyPerl(code)
	default:
		clean = clean && language == Awk && readOnlyAwk(tokens)
	}
	if !clean {
		report.Signs |= Hides
	}
	if report.Signs == Spawns && !report.Writes {
		report.Starts = programsIn(tokens)
	}
	return report
}

var (
	evaluators = set("eval exec Function runInThisContext instance_eval")
	obtainers  = set(`b64decode b32decode b85decode urlsafe_b64decode decodebytes fromhex unhexlify decompress atob
		decode64 decode_base64 base64_decode urlopen requests httpx fetch`)
)

var verbs = byName(map[Verb]string{
	Read: `open Path read readFile readFileSync createReadStream readlines read_csv load_dotenv dotenv_values
		file_get_contents readTextFile readTextFileSync`,
	Write:      "writeFile writeFileSync appendFile appendFileSync createWriteStream file_put_contents truncate chmod chmodSync",
	Remove:     "remove unlink unlinkSync rename renameSync",
	RemoveTree: "rmtree rmSync rm_rf rm_r remove_tree removedirs rmdirSync",
	Execute: `system popen Popen run call check_call check_output getoutput exec execSync execFileSync spawn
		spawnSync shell_exec passthru`,
	Request: "urlopen urlretrieve Request get post put patch delete request fetch URI",
})

// actions reads the arguments of nested calls once for each call around them, so
// it stops when that has come to many times the program's length.
func actions(tokens tokenList) (found []Action, cut bool) {
	allowance := 1<<20 + 8*len(tokens)
	for i, t := range tokens {
		verb := verbs[t.text]
		if t.kind != name || verb == 0 {
			continue
		}
		args, end := arguments(tokens, i+1)
		if allowance -= end - i; allowance < 0 {
			return found, true
		}
		if len(args) == 0 || len(args[0]) == 0 {
			continue
		}
		object := strings.Join(args[0], "/")
		switch {
		case strings.Contains(object, "://") && verb != Execute:
			verb, object = Request, args[0][0]
			if t.text == "delete" || slices.ContainsFunc(tokens[i:end], func(t token) bool { return t.text == "DELETE" }) {
				verb = Delete
			}
		case verb == Request:
			continue
		case verb == Execute && t.text != "system" && tokens.is(i-1, ".") && !launchers[tokens.text(i-2)]:
			continue // some other object's run or exec
		case verb == Execute:
			object = commandLine(slices.Concat(args...))
		case t.text == "open" && len(args) > 1 && len(args[1]) == 1 && strings.ContainsAny(args[1][0], "wa+") && len(args[1][0]) <= 3,
			t.text == "Path" && strings.HasPrefix(tokens.text(end+2), "write_"):
			verb = Write
		}
		found = append(found, Action{verb, object})
	}
	return found, false
}

var launchers = set("os subprocess sp child_process cp ) Kernel IO")

// arguments returns the strings in each argument of the call whose parenthesis
// is at open, and where the call ends. A mention of the home counts as "~", and
// an argument that depends on a variable ends in a hole.
func arguments(tokens tokenList, open int) (args [][]string, end int) {
	if !tokens.is(open, "(") {
		if tokens.kind(open) == text {
			return [][]string{{tokens[open].text}}, open // Perl and Ruby need no parentheses
		}
		return nil, open
	}
	args = [][]string{nil}
	depth := 0
	for end = open; end < len(tokens); end++ {
		last := &args[len(args)-1]
		switch t := tokens[end]; {
		case t.kind != symbol && (t.text == "HOME" || t.text == "homedir" || t.text == "home" && tokens.is(end-1, ".")):
			*last = append(*last, "~")
		case t.kind == text:
			isOption := tokens.is(end-1, "=") || tokens.is(end-1, ":") && tokens.isAny(end-2, "encoding stdio")
			if !tokens.isAny(end-2, "require __import__") && !isOption {
				*last = append(*last, t.text)
			}
		case t.kind == name && len(args) == 1 && !tokens.is(end-1, ".") && !tokens.isAny(end+1, ". ( [ { = :"):
			*last = append(*last, hole)
		case tokens.isAny(end, "( [ {"):
			depth++
		case tokens.isAny(end, ") ] }"):
			if depth--; depth == 0 {
				return args, end
			}
		case tokens.is(end, ",") && depth == 1:
			args = append(args, nil)
		}
	}
	return args, end
}

// commandLine joins the words of a command. A first one with spaces is a whole
// line already.
func commandLine(words []string) string {
	if strings.Contains(words[0], " ") {
		return words[0]
	}
	for i, word := range words {
		if word != "~" {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func set(list string) map[string]bool {
	words := make(map[string]bool)
	for word := range strings.FieldsSeq(list) {
		words[word] = true
	}
	return words
}

func byName[K comparable](lists map[K]string) map[string]K {
	names := make(map[string]K)
	for key, list := range lists {
		for word := range strings.FieldsSeq(list) {
			names[word] = key
		}
	}
	return names
}
