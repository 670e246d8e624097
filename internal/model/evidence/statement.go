package evidence

// Fixed values of a landing statement.
const (
	// NotesRef holds one note for each landed commit. Each line of a note is an Envelope.
	NotesRef      = "refs/notes/belay"
	PayloadType   = "application/vnd.in-toto+json"
	StatementType = "https://in-toto.io/Statement/v1"
	LandingType   = "https://github.com/belay/belay/landing/v1"
)

// A Statement is an in-toto statement about a landing.
type Statement struct {
	Type          string    `json:"_type"`
	Subject       []Subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     Landing   `json:"predicate"`
}

// A Subject is a git object that a Statement is about.
type Subject struct {
	Name   string    `json:"name"`
	Digest GitDigest `json:"digest"`
}

// A GitDigest names a commit or a tree.
type GitDigest struct {
	Commit string `json:"gitCommit,omitempty"`
	Tree   string `json:"gitTree,omitempty"`
}

// Statement returns the statement whose subjects are the landing's commit and tree.
func (l Landing) Statement() Statement {
	return Statement{
		Type: StatementType,
		Subject: []Subject{
			{Name: "refs/heads/" + l.Branch, Digest: GitDigest{Commit: l.Commit}},
			{Name: "tree", Digest: GitDigest{Tree: l.Tree}},
		},
		PredicateType: LandingType,
		Predicate:     l,
	}
}

// An Envelope is a payload with its signatures, in the format DSSE.
type Envelope struct {
	PayloadType string              `json:"payloadType"`
	Payload     []byte              `json:"payload"`
	Signatures  []EnvelopeSignature `json:"signatures"`
}

// An EnvelopeSignature is one signature of an Envelope. KeyID is not signed, and belay leaves it empty.
type EnvelopeSignature struct {
	KeyID string `json:"keyid"`
	Sig   []byte `json:"sig"`
}
