package inline

import "strings"

// Perl and Ruby cannot be split into tokens without being run, so a forbidden
// word counts wherever it stands, even in a string.
var (
	perlForbidden = set(`system exec fork qx readpipe open sysopen dbmopen syscall socket connect pipe eval evalbytes
		require use no do unlink rename mkdir rmdir link symlink chmod chown chroot utime truncate kill ioctl fcntl tie
		CORE ARGV SIG glob goto can`)
	rubyForbidden = set(`system exec spawn fork open popen syscall eval instance_eval class_eval module_eval binding send
		__send__ public_send method instance_method const_get load autoload require_relative Kernel Object ObjectSpace
		Process IO FileUtils Pathname Socket TCPSocket Net Marshal unsafe_load trap ARGV ARGF class singleton_class to_proc
		inject reduce to_sym intern enum_for to_enum alias alias_method Gem RubyVM`)
	rubyMembers = map[string]map[string]bool{
		"File":    set("read readlines foreach exist basename dirname extname join expand_path size file directory"),
		"Dir":     set("glob pwd entries children exist"),
		"require": set("json yaml csv set time date base64 digest securerandom pp"),
	}
)

func words(code string) []string {
	return strings.FieldsFunc(code, func(r rune) bool { return r > 0x7f || !isNameByte(byte(r)) })
}

func containsAny(code string, parts ...string) bool {
	for _, part := range parts {
		if strings.Contains(code, part) {
			return true
		}
	}
	return false
}

func readOnlyPerl(code string) bool {
	if containsAny(strings.ReplaceAll(code, "&&", ""), "`", hole, "&{", "&$", "& ", "->(", "->$", "*{", "^I", "(?{", "(??{") {
		return false
	}
	for _, word := range words(code) {
		evaluatesTwice := strings.Count(word, "e") > 1 && strings.Trim(word, "egimsxor") == "" && strings.Contains(word, "ee") && word != "see"
		if perlForbidden[word] || evaluatesTwice {
			return false
		}
	}
	return true
}

func readOnlyRuby(code string) bool {
	if containsAny(code, "`", "%x", hole, `:"`, "$*", "$-") {
		return false
	}
	all := words(code)
	for i, word := range all {
		if rubyForbidden[word] {
			return false
		}
		if members := rubyMembers[word]; members != nil && (i+1 == len(all) || !members[all[i+1]]) {
			return false
		}
	}
	return true
}

func readOnlyAwk(tokens tokenList) bool {
	printing, depth := false, 0
	for i, t := range tokens {
		switch word := tokens.text(i); {
		case word == "system" || word == "@" || word == "ARGV" || t.kind == text && strings.HasPrefix(t.text, "/inet"):
			return false
		case word == "|" && !tokens.is(i-1, "|") && !tokens.is(i+1, "|"):
			return false
		case word == "getline" && (tokens.is(i+1, "<") && tokens.kind(i+2) != text || tokens.is(i+2, "<") && tokens.kind(i+3) != text):
			return false // gawk opens a connection for some names
		case word == "print" || word == "printf":
			printing, depth = true, 0
		case word == ";" || word == "}" || word == "\n" && tokens.kind(i-1) != symbol:
			printing = false
		case word == "(":
			depth++
		case word == ")":
			depth--
		case word == ">" && printing && depth <= 0:
			if tokens.kind(i+1) != text || tokens[i+1].text != "/dev/stderr" && tokens[i+1].text != "/dev/stdout" {
				return false
			}
		}
	}
	return true
}

// inspectSed looks for the commands and flags that write a file or run one.
func inspectSed(script string) Report {
	report := Report{ReadOnly: true}
	act := func(verb Verb, rest string) string {
		object, rest, _ := strings.Cut(rest, "\n")
		if object = strings.TrimSpace(object); object != "" {
			report.Actions = append(report.Actions, Action{verb, object})
		}
		report.ReadOnly = report.ReadOnly && verb != Execute
		return rest
	}
	for script != "" {
		command, rest := script[0], script[1:]
		switch command {
		case '/':
			rest = skipDelimited(rest, '/', true)
		case '\\':
			if rest != "" {
				rest = skipDelimited(rest[1:], rest[0], true)
			}
		case 's', 'y':
			if rest != "" {
				// Its flags w and e read just like the commands.
				rest = skipDelimited(skipDelimited(rest[1:], rest[0], command == 's'), rest[0], false)
				rest = strings.TrimLeft(rest, "gpiImM0123456789")
			}
		case 'a', 'i', 'c':
			rest = skipDelimited(rest, '\n', false)
		case '#':
			_, rest, _ = strings.Cut(rest, "\n")
		case ':', 'b', 't', 'T':
			rest = strings.TrimLeftFunc(strings.TrimLeft(rest, " "), func(r rune) bool { return r < 0x80 && isNameByte(byte(r)) })
		case 'r', 'R':
			rest = act(Read, rest)
		case 'w', 'W':
			rest = act(Write, rest)
		case 'e':
			rest = act(Execute, rest)
		}
		script = rest
	}
	return report
}

// skipDelimited returns what follows the next delimiter that is neither escaped
// nor, in a pattern, within brackets.
func skipDelimited(s string, delimiter byte, pattern bool) string {
	class := -1
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case class >= 0:
			if c == ']' && i > class+1 && s[class+1:i] != "^" && s[i-1] != ':' {
				class = -1
			}
		case c == delimiter:
			return s[i+1:]
		case c == '\\':
			i++
		case c == '[' && pattern:
			class = i
		}
	}
	return ""
}
