package inline

import "strings"

var (
	scriptModules = set("fs fs/promises path os util url crypto assert readline querystring buffer")

	// scriptForbidden are names that run code or connect, or lead to any other
	// name. Node's -e makes each of its modules a global.
	scriptForbidden = set(`eval Function constructor prototype __proto__ getPrototypeOf getOwnPropertyDescriptor
		getOwnPropertyDescriptors Reflect Proxy globalThis global self window import fetch WebSocket EventSource
		XMLHttpRequest Worker WebAssembly Deno Bun navigator mainModule binding dlopen setEngine caller arguments`)
	scriptGlobals = set(`this module child_process cluster dgram dns http http2 https inspector net repl tls v8 vm
		wasi worker_threads trace_events sqlite`)

	scriptMembers = map[string]map[string]bool{
		"fs": set("readFileSync readFile readdirSync readdir existsSync statSync lstatSync stat realpathSync createReadStream"),
		"process": set(`argv env stdin stdout stderr exit exitCode version versions platform arch cwd pid execPath
			memoryUsage hrtime uptime`),
	}

	// scriptFunctions may be called by their bare names, as may keywords.
	scriptFunctions = set(`require String Number Boolean Array Object Date Map Set RegExp URL URLSearchParams Error BigInt
		Promise parseInt parseFloat isNaN isFinite encodeURIComponent decodeURIComponent encodeURI decodeURI atob btoa
		structuredClone TextEncoder TextDecoder Uint8Array setTimeout if for while switch catch function return typeof of
		in await async else`)
)

func readOnlyJavaScript(tokens tokenList) bool {
	declared := declaredFunctions(tokens)
	for i, t := range tokens {
		word, member := tokens.text(i), tokens.is(i-1, ".") && !tokens.is(i-2, ".")
		switch {
		case t.kind == text:
			if tokens.is(i-1, "[") && scriptForbidden[t.text] {
				return false
			}
		case word == "]" && tokens.is(i+1, "("):
			return false // a method whose name is computed
		case t.kind != name:
		case scriptForbidden[word], scriptGlobals[word] && !member && !tokens.is(i+1, ":"):
			return false
		case member && tokens.isAny(i, "call apply bind"):
			return false
		case word == "require":
			if !requiresReadOnly(tokens, i) {
				return false
			}
		case scriptMembers[word] != nil:
			binds := word == "fs" && tokens.is(i+1, "=") && tokens.is(i+2, "require")
			if !binds && !usesListedMember(tokens, i+1, word) {
				return false
			}
		case !member && tokens.is(i+1, "(") && !scriptFunctions[word] && !declared[word]:
			return false
		}
	}
	return true
}

func usesListedMember(tokens tokenList, dot int, module string) bool {
	return tokens.is(dot, ".") && scriptMembers[module][tokens.text(dot+1)]
}

// requiresReadOnly accepts JSON files and harmless modules. The file system
// must be used on the spot, or be named fs, so that every use of it is seen.
func requiresReadOnly(tokens tokenList, i int) bool {
	if !tokens.is(i+1, "(") || tokens.kind(i+2) != text || !tokens.is(i+3, ")") {
		return false
	}
	module := strings.TrimPrefix(tokens[i+2].text, "node:")
	if module == "fs" || module == "fs/promises" {
		return usesListedMember(tokens, i+4, "fs") ||
			tokens.is(i-1, "=") && tokens.is(i-2, "fs") && tokens.isAny(i-3, "const let var ,") && !tokens.isAny(i+4, ". [ ?")
	}
	return scriptModules[module] || strings.HasSuffix(module, ".json")
}

// declaredFunctions returns the names given to functions that the program
// itself spells out.
func declaredFunctions(tokens tokenList) map[string]bool {
	declared := make(map[string]bool)
	for i, t := range tokens {
		if t.kind != name {
			continue
		}
		arrow := i + 3
		if tokens.is(i+2, "(") {
			for tokens.is(i+1, "=") && (tokens.kind(arrow) == name || tokens.is(arrow, ",")) {
				arrow++
			}
			arrow++
		}
		if tokens.is(i-1, "function") || tokens.is(i+1, "=") && (tokens.is(i+2, "function") || tokens.is(arrow, "=") && tokens.is(arrow+1, ">")) {
			declared[t.text] = true
		}
	}
	return declared
}
