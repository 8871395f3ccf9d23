//go:build soak

package hack

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"path"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/samber/lo"
)

const manifestType = "application/vnd.oci.image.manifest.v1+json"

// registry is as much of an image registry as ko needs. It keeps blobs, uploads and manifests by the last word of
// their path, whatever their repository.
type registry struct {
	mutex   sync.Mutex
	content map[string][]byte
	uploads int
}

func digestOf(content []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(content)) }

// newRegistry starts with an empty base image, tagged latest.
func newRegistry() *registry {
	config := fmt.Appendf(nil, `{"os": %q, "architecture": %q, "rootfs": {"type": "layers", "diff_ids": []}}`, runtime.GOOS, runtime.GOARCH)
	return &registry{content: map[string][]byte{
		"v2": nil, digestOf(config): config,
		"latest": fmt.Appendf(nil, `{"schemaVersion": 2, "mediaType": %q, "layers": [],
			"config": {"mediaType": "application/vnd.oci.image.config.v1+json", "digest": %q, "size": %d}}`,
			manifestType, digestOf(config), len(config)),
	}}
}

func (r *registry) get(key string) []byte {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.content[key]
}

func (r *registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	key, body := path.Base(request.URL.Path), lo.Must(io.ReadAll(request.Body))
	r.mutex.Lock()
	defer r.mutex.Unlock()
	switch content, found := r.content[key]; {
	case request.Method == http.MethodPost:
		r.uploads++
		w.Header().Set("Location", fmt.Sprintf("/v2/uploads/%d", r.uploads))
		w.WriteHeader(http.StatusAccepted)
	case request.Method == http.MethodPatch:
		r.content[key] = append(content, body...)
		w.Header().Set("Location", request.URL.Path)
		w.WriteHeader(http.StatusAccepted)
	case request.Method == http.MethodPut:
		if strings.Contains(request.URL.Path, "/uploads/") {
			body = append(content, body...)
		}
		r.content[key], r.content[digestOf(body)] = body, body
		w.WriteHeader(http.StatusCreated)
	case found:
		w.Header().Set("Content-Type", manifestType)
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		w.Header().Set("Docker-Content-Digest", digestOf(content))
		_, _ = w.Write(content) // A client that has gone says so itself.
	default:
		http.NotFound(w, request)
	}
}
