// Package version says which build this is.
package version

import "runtime/debug"

// stamped is set by the linker in release builds.
var stamped string

// String returns the release, or else the module version that `go install` recorded.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
