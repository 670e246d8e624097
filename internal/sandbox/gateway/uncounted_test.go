package gateway

import "testing"

func TestModelHosts(t *testing.T) {
	hosts := FindModelHosts(map[string]string{
		"OPENAI_BASE_URL": " http://LocalHost:8099/v1\n", "ANTHROPIC_BASE_URL": "https://llm.corp.test",
		"GOOGLE_GEMINI_BASE_URL": "%",
	})
	for _, c := range []struct {
		host string
		port uint16
		want bool
	}{
		{"127.0.0.1", 8099, true},
		{"127.0.0.1", 5432, false},
		{"llm.corp.test", 443, true},
		{"llm.corp.test", 22, false},
		{"api.anthropic.com", 443, true},
		{"openrouter.ai", 443, true},
		{"bedrock-runtime.eu-west-1.amazonaws.com", 443, true},
		{"s3.eu-west-1.amazonaws.com", 443, false},
		{"us-east5-aiplatform.googleapis.com", 443, true},
		{"storage.googleapis.com", 443, false},
		{"mine.openai.azure.com", 443, true},
		{"github.com", 443, false},
	} {
		if got := hosts.Has(c.host, c.port); got != c.want {
			t.Errorf("%s:%d: got %v", c.host, c.port, got)
		}
	}
}
