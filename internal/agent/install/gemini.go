package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fwlog/fwlog/internal/agent"
	"github.com/fwlog/fwlog/internal/judge/startup"
	"github.com/fwlog/fwlog/internal/sys/dotenv"
)

// seatbeltName is the profile that fwlog writes, under which hooks can reach the daemon.
const seatbeltName = "sandbox-macos-" + profileName + ".sb"

// SeatbeltCommand starts Gemini CLI under that profile.
const SeatbeltCommand = "SEATBELT_PROFILE=" + profileName + " GEMINI_SANDBOX=sandbox-exec gemini"

// sandboxed is the problem of Gemini CLI starting itself again in a sandbox. It takes
// the hooks out of the settings that it gives a container, and Seatbelt forbids
// writing to fwlog's home.
func sandboxed(cause string) Problem {
	return Problem{
		What: cause + ", and fwlog's hooks do not work inside Gemini CLI's own sandbox",
		Fix:  "remove that, and if you want a container, run Gemini CLI and fwlog together in one of your own",

		sandboxed: true,
	}
}

func (s settings) geminiSandbox() bool {
	value := s.setting("/tools/sandbox")
	if strings.HasPrefix(value, "{") {
		value = s.setting("/tools/sandbox/enabled")
	}
	return startup.NamesSandbox(value)
}

// geminiSandboxVariable looks in the environment, and then where Gemini CLI adds to it.
func (s Site) geminiSandboxVariable() []Problem {
	const variable = "GEMINI_SANDBOX"
	value, where := s.getenv(variable), "the environment"
	if file := s.geminiEnvFile(); value == "" && file != "" {
		content, _ := readFile(file) // Gemini CLI, too, passes over what it cannot read
		for line := range strings.Lines(string(content)) {
			// One bad line does not keep it from reading the others.
			if entries, _ := dotenv.Parse([]byte(line)); len(entries) == 1 && entries[0].Name == variable {
				value, where = entries[0].Value, file
			}
		}
	}
	if !startup.NamesSandbox(value) {
		return nil
	}
	return []Problem{sandboxed(where + " sets " + variable)}
}

// geminiEnvFile returns the one .env file that Gemini CLI loads in the project, or "".
func (s Site) geminiEnvFile() string {
	var dirs []string
	for dir := s.Project; !slices.Contains(dirs, dir) && dir != ""; dir = filepath.Dir(dir) {
		dirs = append(dirs, dir)
	}
	for _, dir := range append(dirs, filepath.Dir(s.Folder(agent.Gemini))) {
		for _, name := range []string{".gemini/.env", ".env"} {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				return filepath.Join(dir, name)
			}
		}
	}
	return ""
}
