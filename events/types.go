package events

import "github.com/go-json-experiment/json/jsontext"

// A Type names a kind of event.
type Type string

// A Detail is the private part of an event. Each type of this package has its
// own, used by pointer; every other type is a [Custom].
type Detail interface {
	EventType() Type
}

// The event types.
const (
	TypeGenesis   Type = "genesis"
	TypeSeal      Type = "seal"
	TypeGap       Type = "gap"
	TypeTornWrite Type = "torn-write"
	TypeSnapshot  Type = "snapshot"
	TypePrune     Type = "log.prune"
	TypeExpiry    Type = "log.expire"
	TypeErase     Type = "log.erase"

	TypeSessionStart  Type = "session.start"
	TypeSessionEnd    Type = "session.end"
	TypePrompt        Type = "prompt"
	TypeDecision      Type = "decision"
	TypeResult        Type = "result"
	TypeUndelivered   Type = "undelivered"
	TypeSubagentStart Type = "subagent.start"
	TypeSubagentStop  Type = "subagent.stop"
	TypeTurnEnd       Type = "turn.end"
	TypeConfigChange  Type = "config.change"
	TypeWorkspaceAdd  Type = "workspace.add"
	TypeNotice        Type = "notice"
	TypeMalformed     Type = "malformed"

	TypeSandboxStart   Type = "sandbox.start"
	TypeSandboxBlocked Type = "sandbox.blocked"
	TypeSandboxTraffic Type = "sandbox.traffic"
	TypeSandboxExit    Type = "sandbox.exit"

	TypeWorkspaceScan  Type = "workspace.scan"
	TypeWorkspaceDrift Type = "workspace.drift"

	TypePolicy     Type = "policy"
	TypeRepoPolicy Type = "policy.repo"
	TypeInstall    Type = "install"
	TypeUninstall  Type = "uninstall"
	TypeRegistries Type = "registries"

	TypeSettingsEdit Type = "settings.edit"

	TypeApproverEnrol  Type = "approver.enrol"
	TypeApproverRotate Type = "approver.rotate"
	TypeApproverReset  Type = "approver.reset"
	TypeApproverCarry  Type = "approver.carry"
	TypeWithheld       Type = "withheld"
	TypeApproval       Type = "approval"
	TypeRejection      Type = "rejection"
	TypeSessionClear   Type = "session.clear"
	TypeSessionStop    Type = "session.stop"
	TypeSessionResume  Type = "session.resume"
	TypePause          Type = "pause"
	TypePauseEnd       Type = "pause.end"
	TypeAllowAdd       Type = "allow.add"
	TypeAllowRemove    Type = "allow.remove"

	TypePasskeyAdd      Type = "passkey.add"
	TypePasskeyRemove   Type = "passkey.remove"
	TypePasskeyApproval Type = "passkey.approval"

	TypeVaultPut    Type = "vault.put"
	TypeVaultRemove Type = "vault.remove"
	TypeVaultAllow  Type = "vault.allow"
	TypeVaultRevoke Type = "vault.revoke"
	TypeVaultCarry  Type = "vault.carry"
	TypeVaultUse    Type = "vault.use"
	TypeVaultLock   Type = "vault.lock"

	TypeVaultConfirm   Type = "vault.confirm"
	TypeVaultProvision Type = "vault.provision"
	TypeVaultForget    Type = "vault.forget"
	TypeVaultReveal    Type = "vault.reveal"
	TypeKeyMove        Type = "key.move"

	TypePins         Type = "mcp.pin"
	TypePackageIndex Type = "packages.index"
	TypeDecoyPlant   Type = "decoy.plant"
	TypeDecoyRemove  Type = "decoy.remove"

	TypeTaskStart    Type = "task.start"
	TypeTaskEnd      Type = "task.end"
	TypeTaskEvidence Type = "task.evidence"
	TypeTaskAttest   Type = "task.attest"
	TypeTaskStop     Type = "task.stop"

	TypeMarkCarry Type = "mark.carry"
	TypeUndo      Type = "undo"

	TypeRemoteAdd      Type = "remote.add"
	TypeRemoteRemove   Type = "remote.remove"
	TypeRemoteDiverged Type = "remote.diverged"
	TypeWitnessAdd     Type = "witness.add"
	TypeWitnessRemove  Type = "witness.remove"

	TypeTeamJoin       Type = "team.join"
	TypeTeamLeave      Type = "team.leave"
	TypeTeamReviewers  Type = "team.reviewers"
	TypeTeamPolicy     Type = "team.policy"
	TypeTeamApproval   Type = "team.approval"
	TypeTeamRejection  Type = "team.rejection"
	TypeTeamStop       Type = "team.stop"
	TypeTeamResume     Type = "team.resume"
	TypeReviewRequest  Type = "review.request"
	TypeReviewWithdraw Type = "review.withdraw"
	TypeHeartbeat      Type = "heartbeat"
)

// Signing says when events of a type need the approver's signature to count.
type Signing int

// The kinds of signing.
const (
	NeverSigned Signing = iota
	SignedOnceEnrolled
	AlwaysSigned
)

type kind struct {
	newDetail func() Detail
	signing   Signing
	critical  bool
}

func of[D any, P interface {
	*D
	Detail
}]() Detail {
	return P(new(D))
}

var kinds = map[Type]kind{
	TypeGenesis:   {newDetail: of[GenesisDetail]},
	TypeSeal:      {newDetail: of[SealDetail]},
	TypeGap:       {newDetail: of[GapDetail], critical: true},
	TypeTornWrite: {newDetail: of[TornWrite]},
	TypeSnapshot:  {newDetail: of[Snapshot]},
	TypePrune:     {newDetail: of[Prune], signing: SignedOnceEnrolled, critical: true},
	TypeExpiry:    {newDetail: of[Expiry], critical: true},
	TypeErase:     {newDetail: of[Erase], signing: SignedOnceEnrolled, critical: true},

	TypeSessionStart:  {newDetail: of[SessionStart]},
	TypeSessionEnd:    {newDetail: of[SessionEnd]},
	TypePrompt:        {newDetail: of[Prompt]},
	TypeDecision:      {newDetail: of[Decision]},
	TypeResult:        {newDetail: of[Result]},
	TypeUndelivered:   {newDetail: of[Undelivered]},
	TypeSubagentStart: {newDetail: of[SubagentStart]},
	TypeSubagentStop:  {newDetail: of[SubagentStop]},
	TypeTurnEnd:       {newDetail: of[TurnEnd]},
	TypeConfigChange:  {newDetail: of[ConfigChange]},
	TypeWorkspaceAdd:  {newDetail: of[WorkspaceAdd]},
	TypeNotice:        {newDetail: of[Notice]},
	TypeMalformed:     {newDetail: of[Malformed]},
	TypeMarkCarry:     {newDetail: of[MarkCarry]},
	TypePins:          {newDetail: of[Pins]},
	TypeUndo:          {newDetail: of[Undo]},

	TypeSandboxStart:   {newDetail: of[SandboxStart]},
	TypeSandboxBlocked: {newDetail: of[SandboxBlocked]},
	TypeSandboxTraffic: {newDetail: of[SandboxTraffic]},
	TypeSandboxExit:    {newDetail: of[SandboxExit]},

	TypeWorkspaceScan:  {newDetail: of[WorkspaceScan]},
	TypeWorkspaceDrift: {newDetail: of[WorkspaceDrift]},

	TypePolicy:     {newDetail: of[Policy], signing: SignedOnceEnrolled, critical: true},
	TypeRepoPolicy: {newDetail: of[RepoPolicy]},
	TypeInstall:    {newDetail: of[Install]},
	TypeUninstall:  {newDetail: of[Uninstall]},
	TypeRegistries: {newDetail: of[Registries], signing: SignedOnceEnrolled},

	TypeSettingsEdit: {newDetail: of[SettingsEdit]},

	TypeApproverEnrol:  {newDetail: of[ApproverEnrol], signing: AlwaysSigned, critical: true},
	TypeApproverRotate: {newDetail: of[ApproverRotate], signing: AlwaysSigned, critical: true},
	TypeApproverReset:  {newDetail: of[ApproverReset], signing: AlwaysSigned, critical: true},
	TypeApproverCarry:  {newDetail: of[ApproverCarry], critical: true},
	TypeWithheld:       {newDetail: of[Withheld]},
	TypeApproval:       {newDetail: of[Approval], signing: AlwaysSigned},
	TypeRejection:      {newDetail: of[Rejection], critical: true},
	TypeSessionClear:   {newDetail: of[SessionClear], signing: AlwaysSigned},
	TypeSessionStop:    {newDetail: of[SessionStop], critical: true},
	TypeSessionResume:  {newDetail: of[SessionResume], signing: SignedOnceEnrolled},
	TypePause:          {newDetail: of[Pause], signing: AlwaysSigned},
	TypePauseEnd:       {newDetail: of[PauseEnd], critical: true},
	TypeAllowAdd:       {newDetail: of[AllowAdd], signing: SignedOnceEnrolled},
	TypeAllowRemove:    {newDetail: of[AllowRemove], critical: true},

	TypePasskeyAdd:      {newDetail: of[PasskeyAdd], signing: AlwaysSigned},
	TypePasskeyRemove:   {newDetail: of[PasskeyRemove], critical: true},
	TypePasskeyApproval: {newDetail: of[PasskeyApproval], signing: AlwaysSigned},

	TypeTaskStart:    {newDetail: of[TaskStart], critical: true},
	TypeTaskEnd:      {newDetail: of[TaskEnd], signing: SignedOnceEnrolled},
	TypeTaskEvidence: {newDetail: of[TaskEvidence]},
	TypeTaskAttest:   {newDetail: of[TaskAttest], signing: SignedOnceEnrolled},
	TypeTaskStop:     {newDetail: of[TaskStop]},

	TypeVaultPut:    {newDetail: of[VaultPut]},
	TypeVaultRemove: {newDetail: of[VaultRemove], critical: true},
	TypeVaultAllow:  {newDetail: of[VaultAllow], signing: AlwaysSigned},
	TypeVaultRevoke: {newDetail: of[VaultRevoke], critical: true},
	TypeVaultCarry:  {newDetail: of[VaultCarry]},
	TypeVaultUse:    {newDetail: of[VaultUse]},
	TypeVaultLock:   {newDetail: of[VaultLock]},

	TypeVaultConfirm:   {newDetail: of[VaultConfirm], signing: AlwaysSigned, critical: true},
	TypeVaultProvision: {newDetail: of[VaultProvision]},
	TypeVaultForget:    {newDetail: of[VaultForget], signing: SignedOnceEnrolled},
	TypeVaultReveal:    {newDetail: of[VaultReveal], signing: SignedOnceEnrolled},
	TypeKeyMove:        {newDetail: of[KeyMove], signing: SignedOnceEnrolled},

	TypePackageIndex: {newDetail: of[PackageIndex], signing: SignedOnceEnrolled, critical: true},
	TypeDecoyPlant:   {newDetail: of[DecoyPlant], critical: true},
	TypeDecoyRemove:  {newDetail: of[DecoyRemove], signing: SignedOnceEnrolled},

	TypeRemoteAdd:      {newDetail: of[RemoteAdd], signing: SignedOnceEnrolled},
	TypeRemoteRemove:   {newDetail: of[RemoteRemove], signing: SignedOnceEnrolled},
	TypeRemoteDiverged: {newDetail: of[RemoteDiverged]},
	TypeWitnessAdd:     {newDetail: of[WitnessAdd], signing: SignedOnceEnrolled},
	TypeWitnessRemove:  {newDetail: of[WitnessRemove], signing: SignedOnceEnrolled},

	TypeTeamJoin:       {newDetail: of[TeamJoin], signing: SignedOnceEnrolled, critical: true},
	TypeTeamLeave:      {newDetail: of[TeamLeave], signing: SignedOnceEnrolled},
	TypeTeamReviewers:  {newDetail: of[TeamReviewers], critical: true},
	TypeTeamPolicy:     {newDetail: of[TeamPolicy], critical: true},
	TypeTeamApproval:   {newDetail: of[TeamApproval]},
	TypeTeamRejection:  {newDetail: of[TeamRejection], critical: true},
	TypeTeamStop:       {newDetail: of[TeamStop], critical: true},
	TypeTeamResume:     {newDetail: of[TeamResume]},
	TypeReviewRequest:  {newDetail: of[ReviewRequest]},
	TypeReviewWithdraw: {newDetail: of[ReviewWithdraw]},
	TypeHeartbeat:      {newDetail: of[Heartbeat]},
}

// Known reports whether this version of fwlog defines t.
func (t Type) Known() bool {
	_, known := kinds[t]
	return known
}

// Signing says when events of type t need the approver's signature.
func (t Type) Signing() Signing { return kinds[t].signing }

// Custom is the detail of a type that this package does not define: one from a
// later version, or from another program. Such events verify like any other.
type Custom struct {
	Type Type
	// JSON is one object. In a stored event it also holds the member "salt".
	JSON []byte
}

// EventType implements [Detail].
func (c *Custom) EventType() Type { return c.Type }

// MarshalJSON returns c.JSON on one line.
func (c *Custom) MarshalJSON() ([]byte, error) {
	if len(c.JSON) == 0 {
		return []byte("{}"), nil
	}
	object := jsontext.Value(c.JSON).Clone()
	err := object.Compact()
	return object, err
}
