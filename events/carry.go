package events

// ApproverCarry names, in its leaf, the approver key of the log that a successor
// carries on from. It counts only while no approver is enrolled.
type ApproverCarry struct{}

// VaultCarry is a [Binding] of the log that a successor carries on from. It
// allows nothing until the approver signs it again.
type VaultCarry Binding

// MarkCarry is a [Mark] of the log that a successor carries on from.
type MarkCarry Mark

// EventType implements [Detail].
func (*MarkCarry) EventType() Type { return TypeMarkCarry }

// EventType implements [Detail].
func (*ApproverCarry) EventType() Type { return TypeApproverCarry }

// EventType implements [Detail].
func (*VaultCarry) EventType() Type { return TypeVaultCarry }
