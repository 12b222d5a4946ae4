package events

// SandboxTraffic records what has passed between a sandbox and some hosts.
type SandboxTraffic struct {
	Hosts []HostTraffic `json:"hosts"`
}

// HostTraffic counts from the start of a run, so the latest for a host stands for
// the earlier ones.
type HostTraffic struct {
	Host string `json:"host"`
	// Requests counts a tunnel as one, unless the requests in it were read.
	Requests int `json:"requests"`
	// Sent and Received are the bytes on the wire, with those of TLS.
	Sent     int64 `json:"sent"`
	Received int64 `json:"received"`
	// Metered is set if the requests and the bytes sent count against a budget.
	Metered bool `json:"metered,omitzero"`
}

// EventType implements [Detail].
func (*SandboxTraffic) EventType() Type { return TypeSandboxTraffic }
