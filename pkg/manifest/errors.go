package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Limits on what is said about bad input.
const (
	maxErrors       = 20
	maxMessageBytes = 4000
)

// errorList collects as many errors as a person would read.
type errorList struct {
	errs []error
	// closed is true once it is full, or the input is past a limit.
	closed bool
}

var errMore = errors.New("and more")

func (l *errorList) add(err error) {
	switch {
	case err == nil || l.closed:
	case len(l.errs) == maxErrors:
		l.errs, l.closed = append(l.errs, errMore), true
	default:
		l.errs = append(l.errs, errors.New(shorten(err.Error())))
		_, l.closed = errors.AsType[limitError](err)
	}
}

func (l *errorList) err() error { return errors.Join(l.errs...) }

// withName puts a file's name in front of an error, in place of the system call and path that it may have.
func withName(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// firstFew keeps a message short. It also keeps it quick to write, since an aggregate error's message takes quadratic time.
func firstFew(errs field.ErrorList) field.ErrorList { return errs[:min(len(errs), maxErrors)] }

// shorten cuts the middle out of a message that quotes a huge value. Its start says where the error is, and its end what it
// is.
func shorten(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes/2]+" ... "+message[len(message)-maxMessageBytes/2:], "")
}
