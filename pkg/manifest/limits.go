package manifest

import "fmt"

// Limits on all that one Set reads. The JSON and YAML parsers add one more: 10,000 levels of nesting.
const (
	// MaxFileBytes caps the files together. An export of 150,000 pods has about 1 GiB as YAML, and 2 GiB as JSON.
	MaxFileBytes = 8 << 30
	// maxPipeBytes caps the pipes together. Only reading a pipe tells whether it ends, so it is held in memory.
	maxPipeBytes = 1 << 30
	// MaxFiles caps the files, those in folders included.
	MaxFiles = 100_000
	// MaxYAMLBytes caps one object as YAML. It is the API server's limit on a request, and twice what etcd stores.
	MaxYAMLBytes = 3 << 20
	// MaxJSONBytes caps one object as JSON, which kubectl indents more deeply and which is quicker to parse.
	MaxJSONBytes = 8 << 20
	// MaxObjects caps the documents and the items of Lists, of whatever kind.
	MaxObjects = 1_000_000
	// MaxPods caps the pods that all workloads together expand into. A StatefulSet's count once for each claim.
	MaxPods = 1_000_000
	// MaxNodeSources caps the Provisioners, pools and NodePools, each of which takes a megabyte or two to plan with.
	MaxNodeSources = 500

	// maxValues caps the values in one decoded object, since three bytes of text can decode into a struct of 400 bytes.
	maxValues     = 250_000
	maxAliasBytes = 32 << 20
	maxListDepth  = 8
)

// limitError ends all reading. After any other error it goes on, to report many at once.
type limitError string

func (e limitError) Error() string { return string(e) }

func newLimitError(format string, args ...any) error { return limitError(fmt.Sprintf(format, args...)) }

var (
	errFilesTooLarge = newLimitError("brings the files past the limit of %d GiB", MaxFileBytes>>30)
	errPipeTooLarge  = newLimitError("is larger than the limit of %d GiB for a pipe; a file may have %d GiB",
		maxPipeBytes>>30, MaxFileBytes>>30)
	errTooManyFiles       = newLimitError("brings the input past the limit of %d files", MaxFiles)
	errYAMLTooLarge       = newLimitError("is larger than the limit of %d MiB for one object as YAML", MaxYAMLBytes>>20)
	errJSONTooLarge       = newLimitError("is larger than the limit of %d MiB for one object as JSON", MaxJSONBytes>>20)
	errTooManyObjects     = newLimitError("brings the input past the limit of %d objects", MaxObjects)
	errTooManyNodeSources = newLimitError("brings the input past the limit of %d Provisioners and pools", MaxNodeSources)
	errTooManyValues      = newLimitError("has more than the limit of %d values for one object", maxValues)
	errAliases            = newLimitError("its aliases expand to more than the limit of %d MiB", maxAliasBytes>>20)
	errListsTooDeep       = newLimitError("Lists are nested deeper than the limit of %d", maxListDepth)
)
