package events

// Registries records where the person's package managers get packages. It replaces
// any earlier list.
type Registries struct {
	Registries []Registry `json:"registries"`
}

// A Registry is a host that one package manager is set to use.
type Registry struct {
	// Manager is the program's name, such as "npm".
	Manager string `json:"manager"`
	// Host is spelt as that of an [Effect].
	Host string `json:"host"`
}

// EventType implements [Detail].
func (*Registries) EventType() Type { return TypeRegistries }
