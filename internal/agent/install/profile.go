package install

import (
	"encoding/base64"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pelletier/go-toml/v2"
	"howett.net/plist"
)

// On macOS, device management puts settings in a profile: a property list, for one
// user or for the whole machine.
const profileFolder = "/Library/Managed Preferences"

func isProfile(path string) bool { return filepath.Ext(path) == ".plist" }

// profiles returns the paths of a program's profiles, the higher-ranking first.
func (s Site) profiles(domain string) []string {
	if domain == "" {
		return nil
	}
	return []string{
		filepath.Join(s.Root+profileFolder, s.User, domain+".plist"),
		filepath.Join(s.Root+profileFolder, domain+".plist"),
	}
}

// profileAsJSON reads Claude Code's profile, which has the keys of its settings files.
func profileAsJSON(content []byte) ([]byte, error) {
	var keys map[string]any
	if _, err := plist.Unmarshal(content, &keys); err != nil {
		return nil, err
	}
	return json.Marshal(keys, json.Deterministic(true))
}

// parseCodexProfile reads Codex's profile, which holds its two TOML files.
func parseCodexProfile(content []byte) (config codexConfig, err error) {
	var files struct {
		Config       string `plist:"config_toml_base64"`
		Requirements string `plist:"requirements_toml_base64"`
	}
	if _, err := plist.Unmarshal(content, &files); err != nil {
		return config, err
	}
	for _, encoded := range []string{files.Config, files.Requirements} {
		text, err := base64.StdEncoding.DecodeString(strings.TrimSpace(encoded))
		if err == nil {
			err = toml.Unmarshal(text, &config)
		}
		if err != nil {
			return config, fmt.Errorf("the TOML in it: %w", err)
		}
	}
	return config, nil
}
