package credential

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/model/spec"
	"github.com/belay/belay/internal/sandbox/egress"
	"github.com/belay/belay/policies"
)

const (
	token = "Zq81xWv/Hd4+Tn7kLp02Rs9mYb"
	// host is a name in the certificate of every httptest server.
	host = "example.com"
)

// A rig is a Broker between a raw client and a server on loopback, which stands for every host.
type rig struct {
	*testing.T
	broker      *Broker
	placeholder string
	servers     map[bool]*httptest.Server
	policy      atomic.Pointer[policies.Policy]

	mu sync.Mutex
	// asked holds the requests that the server got, and notes what the Broker reported.
	asked, notes []string
}

// newRig takes the keys of the credential "api". A command prints the token, and a number that counts its runs.
func newRig(t *testing.T, keys string, serve http.HandlerFunc) *rig {
	r := &rig{T: t}
	r.setPolicy(keys)
	note := func(list *[]string, text string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		*list = append(*list, text)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		dump, _ := httputil.DumpRequest(request, true)
		user, password, _ := request.BasicAuth()
		note(&r.asked, fmt.Sprintln(string(dump), request.URL.Query(), user+":"+password))
		serve(w, request)
	})
	r.servers = map[bool]*httptest.Server{true: httptest.NewTLSServer(handler), false: httptest.NewServer(handler)}
	t.Cleanup(r.servers[true].Close)
	t.Cleanup(r.servers[false].Close)
	var runs atomic.Int32
	var err error
	r.broker, err = New(Config{
		Credentials: r.policy.Load().Credentials,
		Policy:      func() policies.Policy { return *r.policy.Load() },
		Values:      map[string]string{"API": token + "\n"},
		Run:         func(policies.Command) (string, error) { return fmt.Sprint(token, runs.Add(1), "\n"), nil },
		Sent:        func(name, origin string) { note(&r.notes, "sent "+name+" to "+origin) },
		Withheld:    func(l spec.LeftOut) { note(&r.notes, l.Subject+": "+l.Reason+": "+l.Fix) },
	})
	if err != nil {
		t.Fatal(err)
	}
	r.broker.roots = x509.NewCertPool()
	r.broker.roots.AddCert(r.servers[true].Certificate())
	env, _ := r.broker.Equip(nil, Sandbox{Read: func(string) []byte { return nil }})
	r.placeholder = env["API"]
	return r
}

func (r *rig) setPolicy(keys string) {
	p, err := policies.Parse("policy", []byte("[credentials.api]\n"+keys))
	if err != nil {
		r.Fatal(err)
	}
	r.policy.Store(&p)
}

// connect opens a stream to an origin, and trusts only the run's authority.
func (r *rig) connect(origin string) net.Conn {
	u, _ := url.Parse(origin)
	to := targetOf(u)
	agent, inside := net.Pipe()
	r.Cleanup(func() { _ = agent.Close() })
	dial := func(ctx context.Context) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", r.servers[to.overTLS].Listener.Addr().String())
	}
	go r.broker.ServeStream(r.Context(), inside, egress.Target{Host: to.host, Port: to.port, Dial: dial})
	if !to.overTLS {
		return agent
	}
	roots := x509.NewCertPool()
	roots.AddCert(r.broker.authority.certificate)
	return tls.Client(agent, &tls.Config{ServerName: to.host, RootCAs: roots})
}

// send writes a request line and headers, joined by "|". $P is the placeholder, and $B a Basic login with it.
func (r *rig) send(c net.Conn, request, body string) {
	head := strings.Split(request, "|")
	head[0] += " HTTP/1.1"
	if !strings.Contains(request, "|Host:") {
		head = append(head, "Host: "+host)
	}
	expand := strings.NewReplacer("$P", r.placeholder, "$B", base64.StdEncoding.EncodeToString([]byte("me:"+r.placeholder)))
	body = expand.Replace(body)
	go fmt.Fprintf(c, "%s\r\nContent-Length: %d\r\n\r\n%s", expand.Replace(strings.Join(head, "\r\n")), len(body), body)
}

// ask returns every byte that the agent gets, and then what the server was asked and what was noted.
func (r *rig) ask(origin, request, body string) (got, asked, notes string) {
	c := r.connect(origin)
	r.send(c, request, body)
	var raw strings.Builder
	reader := bufio.NewReader(io.TeeReader(c, &raw))
	reply, err := http.ReadResponse(reader, nil)
	if err != nil {
		r.Fatalf("%s: %v", request, err)
	}
	defer reply.Body.Close()
	text, _ := io.ReadAll(reply.Body)
	r.mu.Lock()
	defer r.mu.Unlock()
	asked, notes = strings.Join(r.asked, "\n"), strings.Join(r.notes, "\n")
	r.asked, r.notes = nil, nil
	return raw.String() + string(text), asked, notes
}

const (
	secure  = "https://" + host
	bearer  = "|Authorization: Bearer $P"
	fromEnv = "env = 'API'\nhosts = ['example.com', 'example.com:8080', '*.example.net']\n"
)

func TestWhichRequestsGetTheSecret(t *testing.T) {
	t.Parallel()
	r := newRig(t, fromEnv+"methods = ['GET', 'POST']\npaths = ['/v1']", func(w http.ResponseWriter, request *http.Request) {
		if request.URL.Path == "/private" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	for _, request := range []string{
		"GET /v1" + bearer, "GET /v1/a|Authorization: token $P", "POST /v1|X-Api-Key: $P", "GET /v1|PRIVATE-TOKEN: $P",
		"GET /v1|Authorization: basic $B", "GET /v1?a=b&access_token=$P", "GET /v1|Host: EXAMPLE.com.:443" + bearer,
		"GET " + secure + "/v1" + bearer, "POST /v1|X-HTTP-Method-Override: GET" + bearer,
	} {
		if _, asked, notes := r.ask(secure, request, ""); !strings.Contains(asked, token) || notes != "sent api to "+secure {
			t.Errorf("%s: the server got %s\nand the notes are %q", request, asked, notes)
		}
	}
	if _, asked, _ := r.ask("http://example.com:8080", "GET /v1|Host: example.com:8080"+bearer, ""); !strings.Contains(asked, token) {
		t.Errorf("a port that is named got %s", asked)
	}
	for _, c := range []struct{ origin, request, note string }{
		{secure, "DELETE /v1" + bearer, `add "DELETE" to methods under [credentials.api]`},
		{secure, "GET /v2?key=$P", `add "/v2" to paths`},
		{secure, "GET /me/shop.git/info/refs?service=git-upload-pack" + bearer, `add "/me/shop.git" to paths`},
		{secure, "GET /v1/../v2" + bearer, "as another one"},
		{secure, "GET /v1/..%2fv2|Authorization: Basic $B", "as another one"},
		{secure, "TRACE /v1" + bearer, "with TRACE"},
		{secure, "POST /v1|X_HTTP_Method_Override: DELETE" + bearer, "DELETE is not"},
		{secure, "POST /v1?a;%5fmethod=put" + bearer, "PUT is not"},
		{secure, "GET /v1|X-Original-URL: /v2" + bearer, "could lead it elsewhere"},
		{secure, "GET /v1|Host: other.example.net" + bearer, "another host"},
		{secure, "GET https://other.example.org/v1" + bearer, "another host"},
		{secure, "GET /v1|User-Agent: $P", "no header or parameter for a login"},
		{secure, "GET /v1|X-Amz-Meta-Token: $P", "no header or parameter for a login"},
		{secure, "GET /v1?author=$P", "no header or parameter for a login"},
		{secure, "GET /v1?key=a;title=$P", "no header or parameter for a login"},
		{secure, "GET /v1/$P", ""},
		{"http://" + host, "GET /v1" + bearer, "without TLS"},
	} {
		_, asked, notes := r.ask(c.origin, c.request, "")
		if asked == "" || strings.Contains(asked, token) || !strings.Contains(notes, c.note) || strings.Contains(notes, "sent api") {
			t.Errorf("%s: the server got %s\nand the notes are %q", c.request, asked, notes)
		}
	}
	if _, asked, _ := r.ask(secure, "POST /v1"+bearer, "text=$P"); !strings.Contains(asked, "text="+r.placeholder) {
		t.Errorf("the body became %s", asked)
	}
	if got, asked, _ := r.ask(secure, "GET /private"+bearer, ""); !strings.Contains(got, "403") || !strings.Contains(got, "not among its paths") || strings.Contains(asked, "Bearer") {
		t.Errorf("the agent got %s\nand the server %s", got, asked)
	}
	if got, asked, notes := r.ask("https://a.example.net", "GET /v1|Host: a.example.net"+bearer, ""); asked+notes != "" || !strings.Contains(got, "502") {
		t.Errorf("a server with another's certificate got %s, and the agent %s", asked, got)
	}

	r.setPolicy(fromEnv + "methods = ['POST', 'PUT']")
	for request, want := range map[string]bool{"POST /v1": true, "GET /v1": false, "PUT /v1": false, "POST /v2": false} {
		if _, asked, _ := r.ask(secure, request+bearer, ""); strings.Contains(asked, token) != want {
			t.Errorf("after an edit, %s went as %s", request, asked)
		}
	}
}

func TestNoReplyShowsTheSecret(t *testing.T) {
	t.Parallel()
	login := base64.StdEncoding.EncodeToString([]byte("me:" + token))
	said := fmt.Sprintf("<%s %s %s %s %x>", token, url.QueryEscape(token), strings.ReplaceAll(token, "/", `\/`), login, token)
	raw := func(text string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			c, _, _ := http.NewResponseController(w).Hijack()
			defer c.Close()
			fmt.Fprint(c, text)
		}
	}
	for name, c := range map[string]struct {
		serve http.HandlerFunc
		want  string
	}{
		"body": {func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, said) }, fmt.Sprint("Content-Length: ", len(said))},
		"bytes": {func(w http.ResponseWriter, _ *http.Request) {
			for i := range len(said) {
				fmt.Fprint(w, said[i:i+1])
				w.(http.Flusher).Flush()
			}
		}, "***>"},
		"gzip": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			z := gzip.NewWriter(w)
			defer z.Close()
			fmt.Fprint(z, said)
		}, "***>"},
		"range": {func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(said))
		}, "200 OK"},
		"headers": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Late")
			w.Header().Set("Early", said)
			w.WriteHeader(http.StatusEarlyHints)
			http.Redirect(w, r, "/next?key="+url.QueryEscape(token), http.StatusFound)
			w.Header().Set("Late", said)
		}, "/next?key=belay-placeholder-"},
		"brotli":    {raw("HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\n" + said), "cannot mask"},
		"status":    {raw("HTTP/1.1 400 " + token + "\r\n\r\n"), "400 Bad Request"},
		"malformed": {raw(token + "\r\n\r\n"), "502"},
		"cut off":   {raw("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nsaid " + token[:20]), "said "},
		"protocol":  {raw("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: h2c\r\n\r\n" + said), "cannot mask"},
	} {
		const request = "GET /|Authorization: Basic $B|Range: bytes=1-12|Accept-Encoding: br, gzip|Connection: upgrade|Upgrade: h2c"
		got, _, _ := newRig(t, fromEnv, c.serve).ask(secure, request, "")
		if !strings.Contains(got, c.want) || strings.Contains(got, token[:6]) || strings.Contains(got, login[4:12]) || strings.Contains(got, "5a7138") {
			t.Errorf("%s: the agent got %s", name, got)
		}
	}
}

func TestAWebSocketPassesBothWays(t *testing.T) {
	t.Parallel()
	r := newRig(t, fromEnv, func(w http.ResponseWriter, request *http.Request) {
		c, buffered, _ := http.NewResponseController(w).Hijack()
		defer c.Close()
		fmt.Fprint(c, "HTTP/1.1 101 OK\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
		line, _ := buffered.ReadString('\n')
		_, _ = c.Write(frame(finalBit|0x1, []byte(line+request.Header.Get("Authorization")+request.Header.Get("Sec-Websocket-Extensions"))))
	})
	c := r.connect(secure)
	r.send(c, "GET /|Connection: Upgrade|Upgrade: websocket|Sec-WebSocket-Extensions: permessage-deflate"+bearer, "")
	reader := bufio.NewReader(c)
	if reply, err := http.ReadResponse(reader, nil); err != nil || reply.StatusCode != http.StatusSwitchingProtocols { //nolint:bodyclose // it has none
		t.Fatal(reply, err)
	}
	fmt.Fprint(c, "hello\n")
	want := frame(finalBit|0x1, []byte("hello\nBearer "+strings.Repeat("*", len(token))))
	if got, _ := reader.Peek(len(want)); string(got) != string(want) {
		t.Errorf("got %q", got)
	}
}

func TestAnExpiredSecretIsRenewedOnlySoOften(t *testing.T) {
	t.Parallel()
	r := newRig(t, "command = 'vault'\nhosts = ['example.com']", func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "Bearer "+token+"2" || request.URL.Path == "/never" {
			w.WriteHeader(http.StatusUnauthorized)
		}
		fmt.Fprint(w, "once it was ", token, "1")
	})
	got, asked, _ := r.ask(secure, "POST /"+bearer, "the body")
	if !strings.Contains(got, "200 OK") || strings.Contains(got, token) || strings.Count(asked, "the body") != 2 {
		t.Errorf("the agent got %s\nand the server %s", got, asked)
	}
	for range 2 * freeRuns {
		got, asked, _ = r.ask(secure, "GET /never"+bearer, "")
	}
	if !strings.Contains(got, "401") || strings.Count(asked, "Bearer") != 1 || !strings.Contains(asked, fmt.Sprint(token, freeRuns, "\r")) {
		t.Errorf("in the end the agent got %s\nand the server %s", got, asked)
	}
}

func TestALogLineIsMasked(t *testing.T) {
	var log strings.Builder
	fmt.Fprintf(newRig(t, fromEnv, nil).broker.MaskLog(&log), "unasked: %q\n", token)
	if want := fmt.Sprintf("unasked: %q\n", strings.Repeat("*", len(token))); log.String() != want {
		t.Errorf("got %s", &log)
	}
}

func TestTheAuthorityVouchesOnlyForTheCredentialsHosts(t *testing.T) {
	a := newRig(t, fromEnv, nil).broker.authority
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	for name, want := range map[string]bool{host: true, "a.b.example.net": true, "example.org": false, "127.0.0.1": false, "2001:db8::1": false} {
		issued, err := a.issue(name)
		if err != nil {
			t.Fatal(err)
		}
		leaf, _ := x509.ParseCertificate(issued.Certificate[0])
		if _, err := leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: roots}); (err == nil) != want {
			t.Errorf("%s: %v", name, err)
		}
	}
}
