package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stdin is the path that stands for standard input.
const Stdin = "-"

// Extensions are the endings of the files that are read from a folder.
func Extensions() []string { return []string{"yaml", "yml", "json"} }

func displayName(path string) string {
	if path == Stdin {
		return "standard input"
	}
	return path
}

// file is text that can be read more than once.
type file struct {
	name string
	open func() (io.ReadCloser, error)
	// implied keeps splitter.implied from the counting pass to the decoding pass.
	implied map[string]metav1.TypeMeta
}

func oneFile(name string, open func() (io.ReadCloser, error)) []file {
	return []file{{name, open, map[string]metav1.TypeMeta{}}}
}

// split yields the file's parts. An error ends the file.
func (f file) split(yield func(part) error) error {
	raw, err := f.open()
	if err != nil {
		return withName(f.name, err)
	}
	defer raw.Close()
	return splitter{f.name, yield, f.implied}.split(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)))
}

// finder finds the files that paths stand for, within the limits on their number and size.
type finder struct {
	stdin io.Reader
	warn  func(string)

	files                int
	fileBytes, pipeBytes int64
}

func (f *finder) find(path string) ([]file, error) {
	if path == Stdin {
		return f.pipe(displayName(path), f.stdin)
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, withName(path, err)
	case info.IsDir():
		return f.folder(path)
	case info.Mode().IsRegular():
		return f.regular(path, info.Size())
	}
	in, err := os.Open(path)
	if err != nil {
		return nil, withName(path, err)
	}
	defer in.Close()
	return f.pipe(path, in)
}

func (f *finder) regular(path string, size int64) ([]file, error) {
	f.files++
	f.fileBytes += size
	switch {
	case f.files > MaxFiles:
		return nil, withName(path, errTooManyFiles)
	case f.fileBytes > MaxFileBytes:
		return nil, withName(path, errFilesTooLarge)
	}
	return oneFile(path, func() (io.ReadCloser, error) { return openAtStart(path, size) }), nil
}

// openAtStart is for macOS, where each opening of /dev/stdin goes on from where the last one stopped.
func openAtStart(path string, size int64) (io.ReadCloser, error) {
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	const maxBufferBytes = 128 << 10
	return struct {
		io.Reader
		io.Closer
	}{bufio.NewReaderSize(io.NewSectionReader(in, 0, MaxFileBytes), int(min(size, maxBufferBytes))), in}, nil
}

// pipe reads in pieces, so that refusing an endless stream takes no more memory than the limit.
func (f *finder) pipe(name string, in io.Reader) ([]file, error) {
	var pieces [][]byte
	for size := 4 << 10; f.pipeBytes <= maxPipeBytes; size = min(2*size, 16<<20) {
		piece := make([]byte, size)
		n, err := io.ReadFull(in, piece)
		pieces = append(pieces, piece[:n])
		f.pipeBytes += int64(n)
		switch ended := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); {
		case ended && f.pipeBytes <= maxPipeBytes:
			return oneFile(name, func() (io.ReadCloser, error) { return io.NopCloser(joined(pieces)), nil }), nil
		case !ended && err != nil:
			return nil, withName(name, err)
		}
	}
	return nil, withName(name, errPipeTooLarge)
}

func joined(pieces [][]byte) io.Reader {
	return io.MultiReader(lo.Map(pieces, func(piece []byte, _ int) io.Reader { return bytes.NewReader(piece) })...)
}

// folder lists the manifests in a folder and below it.
func (f *finder) folder(root string) (files []file, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		path := filepath.Join(root, name)
		if err != nil {
			return withName(path, err)
		}
		hidden := name != "." && strings.HasPrefix(entry.Name(), ".")
		if hidden && entry.IsDir() {
			return fs.SkipDir
		}
		if hidden || entry.IsDir() {
			return nil
		}
		found, err := f.inFolder(path)
		files = append(files, found...)
		return err
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s: holds no .yaml, .yml or .json file", root)
	}
	return files, err
}

// inFolder follows a link to a file, but not one to a folder, which may lead in a circle.
func (f *finder) inFolder(path string) ([]file, error) {
	isManifest := slices.Contains(Extensions(), strings.TrimPrefix(strings.ToLower(filepath.Ext(path)), "."))
	switch info, err := os.Stat(path); {
	case err == nil && info.IsDir():
		f.warn(path + ": skipped, since it is a link to a folder; name it by itself to read it")
	case !isManifest:
	case err != nil:
		return nil, withName(path, err)
	case !info.Mode().IsRegular():
		f.warn(path + ": skipped, since it is not a regular file; name it by itself to read it")
	default:
		return f.regular(path, info.Size())
	}
	return nil, nil
}
