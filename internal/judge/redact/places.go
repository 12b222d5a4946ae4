package redact

import (
	"slices"
	"strings"
)

func placeCues() []cue {
	cues := []cue{
		{"://", (*scanner).url},
		{"-----BEGIN ", (*scanner).privateKey},
	}
	// These start a word, and are not looked for within a value that is hidden.
	for _, place := range []struct {
		texts []string
		look  func(sc *scanner, at, after int)
	}{
		{[]string{"Bearer ", "bearer "}, (*scanner).bearer},
		{[]string{"set ", "setenv ", "config ", "ENV "}, (*scanner).setting},
		{[]string{"password ", "PASSWORD ", "IDENTIFIED BY ", "identified by "}, (*scanner).passwordClause},
		{[]string{"echo ", "printf "}, (*scanner).piped},
	} {
		for _, text := range place.texts {
			cues = append(cues, cue{text, func(sc *scanner, at, after int) {
				if at >= sc.valueEnd && !is(sc.at(at-1), nameByte) {
					place.look(sc, at, after)
				}
			}})
		}
	}
	return append(cues,
		cue{" -", (*scanner).flag}, cue{"\t-", (*scanner).flag}, cue{"\n-", (*scanner).flag},
		cue{`"-`, (*scanner).flag}, cue{"'-", (*scanner).flag},
		cue{"<<<", (*scanner).hereString}, cue{"</", (*scanner).element})
}

// A secretFlag takes a secret only in some commands.
type secretFlag struct {
	flags    []string
	commands []string
	// attached is set when the secret must follow with no space, as in -pSECRET.
	attached bool
}

var secretFlags = []secretFlag{
	{[]string{"-p"}, []string{"mysql", "mariadb", "7z ", "7za "}, true},
	{[]string{"-p"}, []string{" login ", "mongo ", "mongosh ", "mongodump ", "mongorestore ", "-keychain "}, false},
	{[]string{"-a"}, []string{"redis-cli "}, false},
	{[]string{"-P"}, []string{"sqlcmd ", "zip ", "mosquitto_"}, false},
	{[]string{"-w"}, []string{"ldapsearch ", "ldapadd ", "ldapmodify ", "add-generic-password ", "add-internet-password "}, false},
	{[]string{"-k", "-K"}, []string{"openssl "}, false},
	{[]string{"-b"}, []string{"curl "}, false},
	{[]string{"-b", "--body", "--value", "--secret-string"}, []string{"secret set ", "secretsmanager "}, false},
}

// flag hides the argument of an option such as --password or -u.
func (sc *scanner) flag(at, after int) {
	start, end := at+1, sc.skip(after, base64URL)
	flag := sc.text[start:end]
	if start < sc.valueEnd || !has(flag, letter) {
		return
	}
	argument := sc.argumentAfter(end, sc.text[at])
	if r := roleOf(flag); r != ordinary && len(flag) > len("-pw") && !sc.takesAttached(start) {
		if argument > end && !hasAnyPrefix(sc.ahead(argument), "--", "id=", "env:", "file:") && !sc.isShortFlag(argument) {
			if v := sc.word(argument); !isPath(sc.text[v.start:v.end]) {
				sc.hideValue(v, r)
			}
		}
		return
	}
	if sc.at(end) == '=' && flag[1] == '-' {
		argument = end + 1
	}
	short := flag[1] != '-'
	switch {
	case flag == "--user", flag == "--proxy-user", flag == "-U", short && len(flag) <= 7 && flag[len(flag)-1] == 'u' && argument > end,
		flag == "-a" && containsAny(sc.commandBefore(start), "http ", "https ", "xh "):
		sc.userPassword(start, argument)
	case short && flag[1] == 'u' && argument == end:
		sc.userPassword(start, start+len("-u"))
	}
	if short {
		if flag = flag[:2]; !is(sc.at(start+2), space) {
			argument = start + 2
		}
	}
	if argument > end || short {
		sc.commandFlag(flag, start, argument)
	}
}

// argumentAfter returns where the word after a flag starts, or end if none
// does. The flag may be an item of a list: "--password", "x".
func (sc *scanner) argumentAfter(end int, before byte) int {
	i := end
	if is(before, quote) && sc.at(i) == before {
		if i++; sc.at(i) == ',' {
			return sc.skip(i+1, space)
		}
	}
	if !is(sc.at(i), blank) {
		return end
	}
	if i = sc.skip(i, blank); sc.at(i) == '\\' && is(sc.at(i+1), lineBreak) {
		return sc.skip(i+1, space)
	}
	return i
}

func (sc *scanner) isShortFlag(i int) bool { return sc.at(i) == '-' && is(sc.at(i+2), space) }

// takesAttached tells mysql's -pMyPassword from an option named so.
func (sc *scanner) takesAttached(start int) bool {
	return sc.at(start+1) == 'p' && containsAny(sc.commandBefore(start), secretFlags[0].commands...)
}

func (sc *scanner) commandFlag(flag string, start, argument int) {
	attached := argument == start+len(flag)
	takes := flag == "-p" && strings.HasSuffix(sc.text[:start], "sshpass ")
	for _, f := range secretFlags {
		takes = takes || slices.Contains(f.flags, flag) && f.attached == attached && containsAny(sc.commandBefore(start), f.commands...)
	}
	if !takes {
		return
	}
	v := sc.word(argument)
	text := sc.text[v.start:v.end]
	cookieFile := flag == "-b" && !strings.Contains(text, "=") && strings.Contains(sc.commandBefore(start), "curl ")
	ports := flag == "-p" && strings.Contains(text, ":") && only(strings.ReplaceAll(text, ":", ""), digit|dot)
	if !cookieFile && !ports {
		sc.hideValue(v, password)
	}
}

// userPassword hides the password of a user:password argument.
func (sc *scanner) userPassword(flag, argument int) {
	command := sc.commandBefore(flag)
	if containsAny(command, "docker ", "podman ", "nerdctl ", "date ", "git ", "rsync ") && !strings.Contains(command, "curl ") {
		return
	}
	v := sc.word(argument)
	user, secret, ok := strings.Cut(sc.text[v.start:v.end], ":")
	switch {
	case !ok, strings.HasPrefix(secret, "//"):
	case secret == "" && len(user) >= 20:
		// Some services take a key as the user, and no password.
		sc.hideValue(value{v.start, v.end - 1, v.quote}, token)
	default:
		sc.hideValue(value{v.end - len(secret), v.end, v.quote}, password)
	}
}

func (sc *scanner) bearer(_, after int) {
	end := sc.skip(after, nameByte|base64Sign)
	if text := sc.text[after:end]; len(text) >= 20 || len(text) >= 8 && has(text, digit) {
		sc.hide(after, end, token)
	}
}

// setting hides the X of commands like `aws configure set aws_secret_access_key X`.
func (sc *scanner) setting(_, after int) {
	rest := sc.ahead(after)
	for strings.HasPrefix(rest, "-") {
		_, rest, _ = strings.Cut(rest, " ")
	}
	name, _, ok := strings.Cut(rest, " ")
	if !ok || only(name, lower) || !only(name[strings.LastIndexAny(name, "/:")+1:], nameByte) {
		return
	}
	i := after + len(sc.ahead(after)) - len(rest) + len(name) + 1
	if r := roleOf(name); r != ordinary && sc.at(i) != '-' && sc.at(i) != '=' {
		sc.hideValue(sc.word(i), r)
	}
}

// passwordClause hides a password in SQL or in a .netrc file.
func (sc *scanner) passwordClause(at, after int) {
	before := sc.text[max(0, at-reach):at]
	if sc.at(after) == '\'' || strings.Contains(before, "machine ") && strings.Contains(before, "login ") {
		sc.hideValue(sc.word(after), password)
	}
}

// readsSecret reports whether a command takes a secret on its standard input.
func readsSecret(command string) bool {
	return containsAny(command, "--password-stdin", "--with-token", "sudo -S", "secret set ", "secret put ", "secret create ",
		"vault add ", "vault rotate ", "chpasswd", "--passphrase-fd")
}

// piped hides the X of `echo X | docker login --password-stdin`.
func (sc *scanner) piped(_, after int) {
	line, _, _ := strings.Cut(sc.ahead(after), "\n")
	_, reader, _ := strings.Cut(line, "|")
	if end := strings.IndexAny(reader, ";&|"); end >= 0 {
		reader = reader[:end]
	}
	if !readsSecret(reader) {
		return
	}
	for _, option := range []string{"-n ", "%s ", "'%s' ", `"%s" `, `'%s\n' `, `"%s\n" `} {
		if strings.HasPrefix(line, option) {
			after += len(option)
		}
	}
	sc.hideValue(sc.word(after), password)
}

func (sc *scanner) hereString(at, after int) {
	if at >= sc.valueEnd && readsSecret(sc.commandBefore(at)) {
		sc.hideValue(sc.word(sc.skip(after, blank)), password)
	}
}

// element hides the X of <password>X</password>.
func (sc *scanner) element(at, after int) {
	name := sc.text[after:sc.skip(after, nameByte)]
	if r := roleOf(name); r != ordinary {
		from := max(0, at-reach)
		if open := strings.LastIndex(sc.text[from:at], "<"+name+">"); open >= 0 {
			sc.hideValue(value{start: from + open + len("<>") + len(name), end: at}, r)
		}
	}
}
