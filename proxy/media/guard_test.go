package media

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// zone stands in for DNS, so that no test sends a query.
type zone map[string]string

func (z zone) LookupNetIP(_ context.Context, _, name string) (addresses []netip.Addr, err error) {
	for text := range strings.FieldsSeq(z[name]) {
		addresses = append(addresses, netip.MustParseAddr(text))
	}
	if addresses == nil {
		return nil, errors.New("no such host")
	}
	return addresses, nil
}

var names = zone{
	"cdn.example.com": "203.0.113.7 2001:db8::7", "xn--bcher-kva.example": "203.0.113.8", "my_bucket.example.com": "::ffff:203.0.113.9",
	"nat64.example.com": "64:ff9b::203.0.113.7", "inside.example.com": "10.1.2.3", "mixed.example.com": "203.0.113.7 fd00::1",
	"minio": "10.0.0.5", "a.corp": "192.168.0.1", "acorp": "192.168.0.1",
}

func guard(t testing.TB, exceptions ...string) Guard {
	g := Guard{Resolver: names}
	for _, text := range exceptions {
		e, err := ParseException(text)
		if err != nil {
			t.Fatal(err)
		}
		g.Exceptions = append(g.Exceptions, e)
	}
	return g
}

const (
	private    = "private host"
	ambiguous  = "different ways"
	file       = "names a file"
	unresolved = "cannot resolve"
)

var verdicts = map[string][]string{
	"": {
		"https://cdn.example.com/a b.png?x=%zz#y", "HTTP://CDN.example.com.:8080", "http://user:p%40ss@cdn.example.com/a@10.0.0.1", "http://203.0.113.7/",
		"http://[2001:db8::1]:81/", "https://bücher.example/", "https://my_bucket.example.com/", "http://nat64.example.com/",
		"https://cdn.example.com/logo@2x.png", "https://cdn.example.com/@ann/1.png", "https://cdn.example.com/?by=ann@mail.example&s=1",
		"https://cdn.example.com/icons@1.2.0/a.png", "https://cdn.example.com/icons@0.4/a.png",
		"https://only-the-engine-resolves.example.org/", "https://bucket.s3.amazonaws.com/",
		"data:image/png;base64,AAAA", "/9j/4AAQSkZJRg==", "iVBORw0KGgoAAAANSUhEUg==", strings.Repeat("AAA/\n", 2000),
	},
	private: {
		"http://127.0.0.1:8000/metrics", "http://127.0.0.1./", "http://localhost", "http://A.LOCALHOST./", "http://0.0.0.0/", "http://0.1.2.3/",
		"http://10.0.0.1?a", "http://172.16.0.1#a", "http://192.168.0.1/", "http://169.254.0.1/", "http://100.64.0.1/", "http://224.0.0.1/",
		"http://[::1]/", "http://[::]/", "http://[fe80::1]/", "http://[fd00::1]/", "http://[fec0::1]/", "http://[::ffff:7f00:1]/",
		"http://[::127.0.0.1]/", "http://[64:ff9b::a00:1]/", "http://[2002:7f00:1::]/", "http://１２７。０。０。１/", "http://ⓛocalhost/",
		"http://cdn.example.com@10.0.0.1/", "http://inside.example.com/", "http://mixed.example.com/", "http://minio:9000/",
		"http://cdn.example.com/@10.0.0.1/", "http://cdn.example.com#@minio:9000/",
	},
	ambiguous: {
		"http://127.1/", "http://2130706433/", "http://0x7f000001/", "http://0177.0.0.1/", "http://127.0.0.0x1/", "http://0/", "http://%31%32%37.0.0.1/",
		"http://[fe80::1%25eth0]/", `http://10.0.0.1\@cdn.example.com/`, `http://cdn.example.com\.a/`, "http://a@10.0.0.1@cdn.example.com/",
		"http://local\thost/", "http://10.0.0.1 .example.com/", "http:///10.0.0.1/", "http:/10.0.0.1/", "http:10.0.0.1", "http://",
		"http://cdn.example.com/@127.1:80/", "http://cdn.example.com/@10.1/", "http://cdn.example.com/@0/", "http://cdn.example.com/@10.0.0.1:80x/", "http://cdn.example.com/@minio:9000?/",
		"http://" + strings.Repeat("a.", 200) + "com/",
	},
	file: {
		"file:///srv/a.png", "FILE:/srv/a.png", "/srv/a.png", "/srv/image", "a.png", "../a.png", "srv/audio", "data", "~/a.png", "//10.0.0.1/a.png",
		" http://10.0.0.1/", "ht\ntp://10.0.0.1/", "httpx://10.0.0.1/", "rtsp://cdn.example.com/", "s3://bucket/a.png",
		"/9j/../srv/a", strings.Repeat("/", 5000) + "srv/image", strings.Repeat("\n", 5000) + "/srv/image",
	},
	unresolved: {"http://files/", "http://app/", "http://db.internal/", "http://files.default.svc.cluster.local/", "http://nas.home.arpa/"},
}

func expect(t *testing.T, g Guard, want string, sources ...string) {
	t.Helper()
	for _, source := range sources {
		err := g.Check(t.Context(), []string{"https://cdn.example.com/first.png", source})
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q: got %v, want %q", source, err, want)
		}
	}
}

func TestOnlyDataAndPublicHostsPass(t *testing.T) {
	for want, sources := range verdicts {
		expect(t, guard(t), want, sources...)
	}
}

func TestExceptionsCoverWhatTheyNameAndNoMore(t *testing.T) {
	g := guard(t, "MinIO.:9000", "*.corp", "10.1.0.0/16", "127.0.0.1:80", "[fd00::1]", "files", "file:///data")
	expect(t, g, "", "http://minio:9000/", "http://a.corp/", "http://inside.example.com/", "http://10.1.9.9:1/", "http://127.0.0.1/",
		"http://mixed.example.com/", "http://files/", "file:///data/a%20b.png", "/data/a/b.png")
	expect(t, g, private, "http://minio/", "http://acorp/", "http://10.2.0.1/", "https://127.0.0.1/", "http://127.0.0.1:8000/", "http://localhost/")
	expect(t, g, file, "/database/a", "/data/../a", "file:///data/%2e%2e/a", "file:///data/.\n./a", "file://host/data/a", "data/a.png")
	expect(t, guard(t, "file://"), "", "file://relative.png", "/srv/a.png")
}

func TestBadExceptionsAreRefused(t *testing.T) {
	for _, text := range []string{"", "*", "http://minio", "minio/bucket", "minio:", "minio:x", "10.0.0.0/33", "10.1", "*.10.0.0.1", "/data", "a b"} {
		if e, err := ParseException(text); err == nil {
			t.Errorf("%q was read as %+v", text, e)
		}
	}
}

func TestLookupsOfARequestAreBounded(t *testing.T) {
	sources := slices.Repeat([]string{"https://cdn.example.com/"}, 1000)
	for i := range maxNames - 1 {
		sources = append(sources, fmt.Sprintf("https://h%d.example.com/", i))
	}
	if err := guard(t).Check(t.Context(), sources); err != nil {
		t.Error(err)
	}
	if err := guard(t).Check(t.Context(), append(sources, "https://more.example.com/")); err == nil {
		t.Error("one name too many passed")
	}
}

func FuzzAPassedURLHasNoPrivateAddress(f *testing.F) {
	for _, sources := range verdicts {
		for _, source := range sources {
			f.Add(source)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		_, _ = ParseException(source)
		u, err := url.Parse(source)
		if guard(t).Check(t.Context(), []string{source}) != nil || err != nil || u.Scheme == "data" {
			return
		}
		address, _ := netip.ParseAddr(u.Hostname())
		if address = address.Unmap(); u.Scheme == "file" || address.IsLoopback() || address.IsPrivate() || address.IsLinkLocalUnicast() {
			t.Fatal("it passed")
		}
	})
}
