package gateway

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/belay/belay/internal/base/hint"
	"github.com/belay/belay/internal/base/lazy"
)

const bedrockKey = "AWS_BEARER_TOKEN_BEDROCK"

var bedrockURLVariables = []string{"AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL"}

// regionVariables choose Bedrock's host. The first that is set wins.
var regionVariables = []string{"AWS_REGION", "AWS_DEFAULT_REGION"}

// regionName keeps a region from naming another host.
var regionName = lazy.Regexp(`^[a-z]{2,4}(-[a-z]+){1,2}-[0-9]{1,2}$`)

// regionIn returns the region that env names, or the one that Bedrock's clients assume.
func regionIn(env map[string]string) (string, error) {
	for _, name := range regionVariables {
		if region := strings.TrimSpace(env[name]); regionName().MatchString(region) {
			return region, nil
		} else if region != "" {
			return "", hint.With(fmt.Errorf("%s is not the name of a region", name), "write it like eu-west-1")
		}
	}
	return "us-east-1", nil
}

var bedrockFormat = &format{
	usageAt:   []string{"usage", "message.usage", "metadata.usage", "amazon-bedrock-invocationMetrics"},
	newReport: func() report { return new(bedrockUsage) },
}

// bedrockUsage has the counts of the model's own API, which InvokeModel passes through, and Bedrock's: those of
// Converse, and those that it adds to the last event of an InvokeModel stream. Input leaves out the cache in each.
type bedrockUsage struct {
	anthropicUsage

	ConverseInput  count `json:"inputTokens"`
	ConverseRead   count `json:"cacheReadInputTokens"`
	ConverseWrite  count `json:"cacheWriteInputTokens"`
	ConverseOutput count `json:"outputTokens"`
	// ConverseWritten says for how long the tokens of ConverseWrite are kept.
	ConverseWritten []struct {
		TTL    string `json:"ttl"`
		Tokens count  `json:"inputTokens"`
	} `json:"cacheDetails"`

	InvokeInput  count `json:"inputTokenCount"`
	InvokeRead   count `json:"cacheReadInputTokenCount"`
	InvokeWrite  count `json:"cacheWriteInputTokenCount"`
	InvokeOutput count `json:"outputTokenCount"`
}

// bill takes the largest of each count, since they all describe the one call.
func (u *bedrockUsage) bill() Bill {
	all := u.anthropicUsage
	all.Input = max(u.Input, u.ConverseInput, u.InvokeInput)
	all.CacheRead = max(u.CacheRead, u.ConverseRead, u.InvokeRead)
	all.CacheWrite = max(u.CacheWrite, u.ConverseWrite, u.InvokeWrite)
	all.Output = max(u.Output, u.ConverseOutput, u.InvokeOutput)
	for _, written := range u.ConverseWritten {
		if written.TTL == "1h" {
			all.Written.Hour = written.Tokens
		}
	}
	return all.bill()
}

// readHeader takes the counts that InvokeModel gives in the headers of a whole reply.
func (u *bedrockUsage) readHeader(h http.Header) (found bool) {
	for name, c := range map[string]*count{
		"Input": &u.InvokeInput, "Cache-Read-Input": &u.InvokeRead, "Cache-Write-Input": &u.InvokeWrite,
		"Output": &u.InvokeOutput,
	} {
		*c = count(parseCount([]byte(h.Get("X-Amzn-Bedrock-" + name + "-Token-Count"))))
		found = found || *c > 0
	}
	return found
}

// eventStreamType is the content type of Amazon's binary stream of events.
const eventStreamType = "application/vnd.amazon.eventstream"

// A message of such a stream starts with its length, the length of its headers and a checksum, and ends in another
// checksum. The agent's client checks the sums.
const (
	preludeSize  = 12
	checksumSize = 4
	maxMessage   = 32 << 20
)

// An eventStream passes the JSON in each message of a binary stream to a meter.
type eventStream struct {
	meter *meter
	// pending is the start of a message that has not come in full.
	pending []byte
	broken  bool
}

func (s *eventStream) Write(p []byte) (int, error) {
	if s.broken {
		return len(p), nil
	}
	s.pending = append(s.pending, p...)
	for len(s.pending) >= preludeSize {
		size, headers := int64(binary.BigEndian.Uint32(s.pending)), int64(binary.BigEndian.Uint32(s.pending[4:]))
		s.broken = size > maxMessage || preludeSize+headers+checksumSize > size
		if s.broken || int64(len(s.pending)) < size {
			break
		}
		s.read(s.pending[preludeSize:preludeSize+headers], s.pending[preludeSize+headers:size-checksumSize])
		s.pending = s.pending[size:]
	}
	return len(p), nil
}

func (s *eventStream) read(headers, payload []byte) {
	// A header is its name, the type 7 for a string, the value's length in two bytes, and the value.
	for _, failure := range []string{":message-type\x07\x00\x09exception", ":message-type\x07\x00\x05error"} {
		if strings.Contains(string(headers), failure) {
			s.meter.failed = true
			return
		}
	}
	// InvokeModel wraps each event of the model's own API in base64.
	var chunk struct{ Bytes []byte }
	_ = json.Unmarshal(payload, &chunk)
	_, _ = s.meter.Write([]byte(cmp.Or(string(chunk.Bytes), string(payload))))
	s.meter.events.endEvent()
}
