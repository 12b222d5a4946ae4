package inline

import "strings"

var (
	// pythonModules have nothing that writes, but for the names in pythonForbidden.
	pythonModules = set(`json sys re math cmath statistics decimal fractions random string textwrap unicodedata datetime
		time calendar zoneinfo collections itertools functools heapq bisect copy pprint enum dataclasses csv
		base64 binascii hashlib hmac struct uuid secrets difflib fnmatch glob pathlib ast tomllib tomli toml yaml html
		ipaddress shlex keyword platform sysconfig configparser zlib os os.path urllib.parse html.parser
		collections.abc xml.etree.ElementTree importlib.metadata io operator shutil`)

	pythonBuiltins = set("exec eval compile getattr setattr delattr globals locals vars breakpoint help case")

	// pythonForbidden are members and imports that write or run, or that lead to any
	// other name, as pythonBuiltins do. A variable may be called by one of them.
	pythonForbidden = set(`exec eval getattr setattr delattr globals locals vars breakpoint help modules builtins
		codecs io subprocess shutil socket posix types inspect operator tempfile request import_module entry_points
		meta_path path_hooks addaudithook settrace setprofile breakpointhook f_globals f_builtins f_locals gi_frame
		cr_frame ag_frame tb_frame Formatter get_field update_wrapper wraps singledispatch singledispatchmethod
		make_dataclass unsafe_load unsafe_load_all full_load Loader UnsafeLoader FullLoader CLoader CUnsafeLoader
		write_text write_bytes unlink rmdir mkdir touch rename symlink_to hardlink_to link_to chmod lchmod
		copy_into move move_into popen bltns`)

	// pythonMembers lists all that may be used of modules that can do more.
	pythonMembers = map[string]map[string]bool{
		"os": set(`path environ getenv getcwd listdir scandir walk stat lstat sep linesep pathsep name getpid getuid
			cpu_count uname readlink access urandom R_OK W_OK X_OK`),
		"io":        set("StringIO BytesIO"),
		"operator":  set("itemgetter"),
		"shutil":    set("which disk_usage"),
		"typing":    set("Any Dict List Optional Set Tuple Union"),
		"urllib":    set("parse"),
		"importlib": set("metadata"),
		"sys": set(`argv stdin stdout stderr exit version version_info platform executable prefix base_prefix maxsize
			path byteorder getsizeof float_info implementation getdefaultencoding`),
	}
	pythonDunders = set("_ __name__ __version__ __file__ __doc__ __init__")
)

func readOnlyPython(tokens tokenList) bool {
	paths := false
	for i := 0; i < len(tokens); i++ {
		word := tokens.text(i)
		if tokens.kind(i) != name {
			continue
		}
		member := tokens.is(i-1, ".")
		switch {
		case word == "import" || word == "from" && startsStatement(tokens, i):
			var ok bool
			if i, ok = pythonImport(tokens, i, &paths); !ok {
				return false
			}
		case member && pythonForbidden[word], !member && pythonBuiltins[word]:
			return false
		case word[0] == '_' && (member || strings.HasPrefix(word, "__")) && !pythonDunders[word]:
			return false
		case pythonMembers[word] != nil:
			if !tokens.is(i+1, ".") || !pythonMembers[word][tokens.text(i+2)] {
				return false
			}
		case word == "open":
			if !opensForReading(tokens, i, member) {
				return false
			}
		case word == "write" && !tokens.isAny(i-2, "stdout stderr"):
			return false
		case paths && member && (word == "copy" || word == "replace") && hasOneArgument(tokens, i+1):
			return false // Path.replace takes one argument, and str.replace two
		}
	}
	return true
}

func startsStatement(tokens tokenList, i int) bool { return i == 0 || tokens.isSeparator(i-1) }

func (l tokenList) isSeparator(i int) bool { return l.is(i, "\n") || l.isAny(i, "; :") }

// pythonImport checks the import statement at start, and returns its last token.
func pythonImport(tokens tokenList, start int, paths *bool) (end int, ok bool) {
	from := ""
	for end = start + 1; end < len(tokens) && !tokens.isSeparator(end); end++ {
		if tokens.isAny(end, ", ) import") {
			continue
		}
		if tokens.kind(end) != name {
			return end, false // "*", a relative import, or a list that may span lines
		}
		var dotted strings.Builder
		for dotted.WriteString(tokens.text(end)); tokens.is(end+1, "."); end += 2 {
			dotted.WriteString("." + tokens.text(end+2))
		}
		imported := dotted.String()
		*paths = *paths || imported == "pathlib"
		renamed := tokens.is(end+1, "as")
		switch {
		case tokens.is(start, "from") && from == "":
			from = imported
			ok = pythonModules[from] || pythonMembers[from] != nil
		case from == "":
			ok = pythonModules[imported] && (!renamed || pythonMembers[imported] == nil)
		case pythonMembers[from] != nil:
			ok = pythonMembers[from][imported]
		default:
			ok = !pythonForbidden[imported] && pythonMembers[imported] == nil && imported[0] != '_' && imported != "open"
		}
		if !ok {
			return end, false
		}
		if renamed {
			end += 2
		}
	}
	return end, true
}

// opensForReading reports whether the open at i is a call with no mode, or with
// a literal one that only reads. A method's mode is its first argument.
func opensForReading(tokens tokenList, i int, method bool) bool {
	if !tokens.is(i+1, "(") {
		return false
	}
	depth := 0
	for j := i + 1; j < min(len(tokens), i+maxArgumentTokens); j++ {
		if tokens.isAny(j, "( [ {") {
			depth++
		} else if tokens.isAny(j, ") ] }") {
			if depth--; depth == 0 {
				return true
			}
		}
		if j == i+1 && tokens.is(j+1, "*") {
			return false
		}
		if depth != 1 || !tokens.is(j, ",") && (j != i+1 || !method) || tokens.is(j+1, ")") {
			continue
		}
		mode := j + 1
		if tokens.is(mode+1, "=") {
			if tokens.isAny(mode, "encoding errors newline") {
				continue
			}
			mode += 2
		}
		if tokens.kind(mode) != text || strings.Trim(tokens[mode].text, "rbt") != "" || !tokens.isAny(mode+1, ", )") {
			return false
		}
	}
	return false
}

// hasOneArgument is also true of what is not a call, or too long a one to tell.
func hasOneArgument(tokens tokenList, open int) bool {
	depth := 0
	for j := open; j < min(len(tokens), open+maxArgumentTokens) && tokens.is(open, "("); j++ {
		switch {
		case tokens.isAny(j, "( [ {"):
			depth++
		case tokens.isAny(j, ") ] }"):
			if depth--; depth == 0 {
				return j > open+1
			}
		case depth == 1 && tokens.is(j, ",") && !tokens.is(j+1, ")") && !tokens.is(j+2, "="):
			return false
		}
	}
	return true
}
