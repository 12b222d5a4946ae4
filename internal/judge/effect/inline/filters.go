package inline

import "strings"

// Perl, Ruby and their like cannot be split into tokens without being run, so a
// word counts wherever it stands, even in a string.
var (
	perlForbidden = set(`system exec fork qx readpipe open sysopen dbmopen syscall socket connect pipe eval evalbytes
		require use no do unlink rename mkdir rmdir link symlink chmod chown chroot utime truncate kill ioctl fcntl tie
		CORE ARGV SIG glob goto can`)
	scriptWords = byName(map[Sign]string{
		Connects: `Socket TCPSocket UDPSocket socket Net Faraday HTTParty RestClient curl_init fsockopen stream_socket_client Http Guzzle
			httr download url HTTP Sockets HTTPoison Req httpc gen_tcp http https`,
		Spawns: "system system2 exec spawn fork popen syscall Open3 Process PTY shell_exec passthru proc_open pcntl_exec execute run cmd",
		Hides: `eval instance_eval class_eval module_eval send __send__ public_send const_get Kernel ObjectSpace Marshal
			call_user_func call_user_func_array base64_decode load loadstring eval_string`,
	})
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

// onlySubstitutes reports whether Perl code is nothing but replacements of text,
// in which any word is data.
func onlySubstitutes(code string) bool {
	if containsAny(code, "(?{", "(??{", "@{", "${\\") {
		return false
	}
	for code = strings.TrimSpace(code); len(code) > 1 && code[0] == 's' && strings.ContainsAny(code[1:2], "/|#!~"); {
		rest := skipDelimited(skipDelimited(code[2:], code[1], false), code[1], false)
		code = strings.TrimLeft(strings.TrimLeft(rest, "gimsx"), "; \n")
	}
	return code == ""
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

func signsInWords(code string) (signs Sign) {
	if containsAny(code, "`", "%x", `"|`, `'|`) {
		signs = Spawns
	}
	for _, word := range words(code) {
		signs |= scriptWords[word]
	}
	return signs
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
	var report Report
	act := func(verb Verb, rest string) string {
		object, rest, _ := strings.Cut(rest, "\n")
		if object = strings.TrimSpace(object); object != "" {
			report.Actions = append(report.Actions, Action{verb, object})
		}
		if verb == Execute {
			report.Signs = Spawns
		}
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
