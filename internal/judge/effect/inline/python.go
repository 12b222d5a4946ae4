package inline

import (
	"strings"

	"github.com/fwlog/fwlog/internal/sys/lazyregexp"
)

// pythonModules are those through which code does more than compute and use files.
var pythonModules = byName(map[Sign]string{
	Requests: "requests httpx aiohttp urllib3 pycurl psycopg psycopg2 asyncpg pymysql MySQLdb pymongo redis websocket websockets",
	Connects: `socket ssl socketserver ftplib smtplib poplib imaplib telnetlib xmlrpc paramiko fabric boto3 botocore grpc dns scapy
		webbrowser openai anthropic slack_sdk`,
	Spawns: "subprocess pty pexpect sh plumbum ctypes cffi pip",
	Hides:  "marshal builtins runpy code",
})

// pythonNames do so wherever they come from.
var pythonNames = byName(map[Sign]string{
	Requests: "urlopen urlretrieve build_opener HTTPConnection HTTPSConnection",
	Connects: "open_connection create_connection getaddrinfo gethostbyname",
	Hides:    "__builtins__ __subclasses__ __globals__ f_globals f_builtins",
})

var pythonSpawner = lazyregexp.New(`^(system|popen|fork|forkpty|startfile|posix_spawnp?|(exec|spawn)[lv]p?e?|create_subprocess_\w+|kill|killpg)$`)

func signsInPython(tokens tokenList) (signs Sign) {
	imported, importing := map[string]bool{}, false
	for i, t := range tokens {
		importing = importing && !tokens.isSeparator(i) || tokens.is(i, "import") || tokens.is(i, "from") && (i == 0 || tokens.isSeparator(i-1))
		if t.kind != name {
			continue
		}
		word, member := t.text, tokens.is(i-1, ".")
		signs |= pythonNames[word]
		switch {
		case importing && !member && tokens.isAny(i-1, "import ,") && !tokens.is(i+1, "as"):
			imported[word] = true // that alone does nothing
			if pythonSpawner.MatchString(word) {
				signs |= Spawns
			}
		case importing && !member, imported[word] && !tokens.isAny(i+2, "__version__ __file__"), member && tokens.is(i+1, "."):
			signs |= pythonModules[word]
		}
		switch {
		case pythonSpawner.MatchString(word) && (member || importing) && !tokens.isAny(i-2, "platform self"):
			signs |= Spawns
		case tokens.isAny(i, "__import__ import_module") && tokens.kind(i+2) == text && tokens.isAny(i+3, ") ,"):
			module, _, _ := strings.Cut(tokens[i+2].text, ".")
			signs |= pythonModules[module]
		case tokens.isAny(i, "__import__ import_module"), tokens.isAny(i, "eval exec compile globals") && !member && tokens.is(i+1, "("),
			word == "modules" && tokens.is(i+1, "["), word == "loads" && tokens.is(i-2, "pickle"),
			// Passed around or emptied into the program, os can do anything under any name.
			word == "os" && (!importing && !tokens.isAny(i+1, ". =") || tokens.isAny(i+2, "* __dict__")):
			signs |= Hides
		}
	}
	return signs
}

func (l tokenList) isSeparator(i int) bool { return l.is(i, "\n") || l.isAny(i, "; :") }
