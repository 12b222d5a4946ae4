// Package inline reads short programs that are given on a command line, and
// says whether they are known to be read-only.
//
// The test is on tokens and errs one way: a program passes only if it uses
// nothing through which it could write, start a process or open a connection.
package inline

import (
	"slices"
	"strings"
)

// A Language is one that programs can be inspected in.
type Language int

// The languages. No program in an Other one is known to be read-only.
const (
	Other Language = iota
	Python
	JavaScript
	Ruby
	Perl
	Awk
	Sed
)

// A Report is what could be told of a program.
type Report struct {
	// ReadOnly is set when the program can only compute, read files and print.
	ReadOnly bool
	// Evaluates is set when it runs text as code, and Obtains when it also
	// decodes or downloads something.
	Evaluates, Obtains bool
	// Actions are what it plainly does to things that it spells out.
	Actions []Action
}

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
)

// Inspect reads a program. Text in it that is not known is marked by U+FFFC.
func Inspect(language Language, code string) Report {
	if language == Sed {
		return inspectSed(code)
	}
	tokens, clean := lex(language, code)
	report := Report{Actions: actions(tokens)}
	for i, t := range tokens {
		if t.kind == name {
			member := tokens.is(i-1, ".")
			report.Evaluates = report.Evaluates || evaluators[t.text] && !member && (t.text != "exec" || language == Python)
			report.Obtains = report.Obtains || obtainers[t.text]
		} else if t.kind == text && t.text == "base64" {
			report.Obtains = true
		}
	}
	switch language {
	case Python:
		report.ReadOnly = clean && readOnlyPython(tokens)
	case JavaScript:
		report.ReadOnly = clean && readOnlyJavaScript(tokens)
	case Awk:
		report.ReadOnly = clean && readOnlyAwk(tokens)
	case Perl:
		report.ReadOnly = readOnlyPerl(code)
	case Ruby:
		report.ReadOnly = readOnlyRuby(code)
	case Other, Sed:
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

// maxArgumentTokens bounds how far a call's arguments are read.
const maxArgumentTokens = 48

func actions(tokens tokenList) []Action {
	var found []Action
	for i, t := range tokens {
		verb := verbs[t.text]
		if t.kind != name || verb == 0 {
			continue
		}
		args, end := arguments(tokens, i+1)
		if len(args) == 0 || len(args[0]) == 0 {
			continue
		}
		object := strings.Join(args[0], "/")
		switch {
		case strings.Contains(object, "://") && verb != Execute:
			verb, object = Request, args[0][0]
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
	return found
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
	for end = open; end < min(len(tokens), open+maxArgumentTokens); end++ {
		last := &args[len(args)-1]
		switch t := tokens[end]; {
		case t.kind != symbol && (t.text == "HOME" || t.text == "homedir" || t.text == "home" && tokens.is(end-1, ".")):
			*last = append(*last, "~")
		case t.kind == text:
			if !tokens.is(end-2, "require") && !tokens.is(end-2, "__import__") && !tokens.is(end-1, "=") {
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

func byName(lists map[Verb]string) map[string]Verb {
	names := make(map[string]Verb)
	for verb, list := range lists {
		for word := range strings.FieldsSeq(list) {
			names[word] = verb
		}
	}
	return names
}
