package events

// RemoteAdd starts copying the log to a NATS server or cluster. It names the
// files that hold credentials, and never the credentials.
type RemoteAdd struct {
	Name            string   `json:"name"`
	URLs            []string `json:"urls"`
	Creds           string   `json:"creds,omitzero"`
	NKey            string   `json:"nkey,omitzero"`
	TLSCA           string   `json:"tls_ca,omitzero"`
	TLSCert         string   `json:"tls_cert,omitzero"`
	TLSKey          string   `json:"tls_key,omitzero"`
	WithholdDetails bool     `json:"withhold_details,omitzero"`
}

// RemoteRemove stops the copying, once the remote has been sent this event.
type RemoteRemove struct {
	Name string `json:"name"`
}

// RemoteDiverged records that a remote's copy is no prefix of this log.
type RemoteDiverged struct {
	Name string `json:"name"`
	// Head is the remote copy's last signed head, if it ends in one.
	Head   string `json:"head"`
	Reason string `json:"reason,omitzero"`
}

// WitnessAdd starts having heads cosigned by a C2SP witness.
type WitnessAdd struct {
	URL string `json:"url"`
	Key string `json:"key"`
}

// WitnessRemove stops that, once the witness has seen this event's head.
type WitnessRemove struct {
	URL string `json:"url"`
}

// EventType implements [Detail].
func (*RemoteAdd) EventType() Type { return TypeRemoteAdd }

// EventType implements [Detail].
func (*RemoteRemove) EventType() Type { return TypeRemoteRemove }

// EventType implements [Detail].
func (*RemoteDiverged) EventType() Type { return TypeRemoteDiverged }

// EventType implements [Detail].
func (*WitnessAdd) EventType() Type { return TypeWitnessAdd }

// EventType implements [Detail].
func (*WitnessRemove) EventType() Type { return TypeWitnessRemove }
