package nodefile

import (
	"fmt"
	"regexp"
)

const giveAList = "one a line, as host:port and perhaps a weight"

// foreignKinds are the files that name servers but are not read, from the most
// particular to the most general. Each is known by one line.
var foreignKinds = []struct {
	line    *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`\b(static_resources|lb_policy|lbPolicy|lb_endpoints|lbEndpoints|load_assignment|ring_hash_lb_config)"?\s*:`),
		"this is Envoy's configuration: list one cluster's endpoints in its order, " + giveAList + ", and give -scheme envoy, or grpc for a gRPC client"},
	{regexp.MustCompile(`^\s*"?apiVersion"?\s*:`),
		"this is a Kubernetes object: list its addresses, " + giveAList},
	{regexp.MustCompile(`^(NAMESPACE\s+)?NAME\s.*\b(ENDPOINTS|AGE)\b`),
		"this is a table from kubectl: list the addresses, " + giveAList + "; kubectl get -o jsonpath prints those that a table leaves out"},
	{regexp.MustCompile(`^\s*(listen|servers|distribution|hash):[ \t]+\S`),
		`this is a whole twemproxy configuration: give only the lines under one pool's "servers:", and its hash and hash_tag as -key-hash and -hash-tag`},
	{regexp.MustCompile(`^(global|defaults)\s*$`),
		"this is HAProxy's configuration, but it has no backend with a server: give the file that has the backend, after this one's defaults"},
	{regexp.MustCompile(`^\s*server\s+[^\s;]+(\s[^;]*)?;\s*$`),
		`these are nginx's server lines: put "upstream NAME {" above them, and "}" below`},
	{regexp.MustCompile(`^\s*server\s+\S+\s+\S*[.:]`),
		`these are HAProxy's server lines: put "backend NAME" above them`},
	{regexp.MustCompile(`^\s*(vcl \d\.\d;|backend\s+\S+\s*\{)`),
		"this is Varnish's VCL, whose placement no scheme follows: for another ring, list the servers, " + giveAList},
	{regexp.MustCompile(`^\s*reverse_proxy\s`),
		"this is a Caddyfile, whose placement no scheme follows: for another ring, list the servers, " + giveAList},
	{regexp.MustCompile(`^\s*(\{\s*("|$)|\[\s*(["{]|$))`),
		"this is JSON: list the nodes, " + giveAList},
	{regexp.MustCompile(`^(\s+|\s*-\s+)[A-Za-z_][\w.-]*:[ \t]+\S`),
		"this is YAML: list the nodes, " + giveAList},
}

// refuseForeign says what kind of file text is, which has failed to read as a list,
// and what to give instead. It returns nil if it cannot tell.
func refuseForeign(text string) error {
	const linesSearched = 10_000
	for _, kind := range foreignKinds {
		for n, line := range contentLines(text) {
			if n > linesSearched {
				break
			}
			if kind.line.MatchString(withoutComment(line)) {
				return fmt.Errorf("line %d: %s", n, kind.message)
			}
		}
	}
	return nil
}
