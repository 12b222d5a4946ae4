package inline

import "strings"

// scriptModules are those through which code does more than compute and use files.
var scriptModules = byName(map[Sign]string{
	Requests: "http https http2 axios node-fetch undici got ky superagent ws pg postgres mysql mysql2 mongodb mongoose redis ioredis",
	Connects: "net dgram dns tls ssh2 nodemailer openai @anthropic-ai @aws-sdk @octokit",
	Spawns:   "child_process cluster execa zx shelljs cross-spawn",
	Hides:    "vm inspector repl",
})

var scriptNames = byName(map[Sign]string{
	Requests: "WebSocket XMLHttpRequest EventSource sendBeacon",
	Spawns:   "execSync execFileSync spawnSync",
	Hides:    "mainModule dlopen getBuiltinModule",
})

// runtimeMembers are those of Bun and Deno.
var runtimeMembers = byName(map[Sign]string{Connects: "connect connectTls udpSocket", Spawns: "spawn Command run $"})

// isImported reports whether the token at i is a string that names a module to load.
func isImported(tokens tokenList, i int) bool {
	return tokens[i].kind == text && (tokens.isAny(i-1, "from import") || tokens.is(i-1, "(") && tokens.isAny(i-2, "require import"))
}

func signsInJavaScript(tokens tokenList) (signs Sign) {
	for i, t := range tokens {
		word, member := tokens.text(i), tokens.is(i-1, ".") && !tokens.isAny(i-2, ". globalThis global window self")
		loads := tokens.isAny(i, "require import") && tokens.is(i+1, "(")
		switch {
		case isImported(tokens, i):
			module, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(t.text, "node:"), "npm:"), "/")
			if signs |= scriptModules[module]; strings.Contains(t.text, "://") || strings.HasPrefix(t.text, "data:") {
				signs |= Hides
			}
		case t.kind == text && tokens.is(i-1, "$"):
			signs |= Spawns // Bun's shell
		case t.kind != name:
		case loads && !namesModule(tokens, i+2),
			tokens.isAny(i, "eval Function") && !member && tokens.isAny(i+1, "( )"), tokens.isAny(i, "constructor binding") && member && tokens.is(i+1, "("),
			tokens.isAny(i, "globalThis global process Bun Deno") && tokens.is(i+1, "["):
			signs |= Hides
		case word == "fetch" && !member:
			signs |= Requests
		case tokens.isAny(i, "Bun Deno"):
			signs |= runtimeMembers[tokens.text(i+2)]
		case !member && tokens.is(i+1, ".") && tokens.isAny(i, "http https http2 net dgram dns tls child_process cluster vm"):
			signs |= scriptModules[word] // node -e makes each of its modules a global
		default:
			signs |= scriptNames[word]
		}
	}
	return signs
}

// namesModule reports whether the argument at i is a whole name, or begins as a path.
func namesModule(tokens tokenList, i int) bool {
	if tokens.isAny(i, "path join resolve") {
		return true
	}
	return tokens.kind(i) == text && (tokens.is(i+1, ")") || strings.HasPrefix(tokens[i].text, ".") || strings.HasPrefix(tokens[i].text, "/"))
}
