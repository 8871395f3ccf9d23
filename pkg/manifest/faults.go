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

// faultList collects as many faults as a person would read.
type faultList struct {
	faults []error
	// closed is true once it is full, or the input is past a limit.
	closed bool
}

var errMore = errors.New("and more")

func (f *faultList) add(err error) {
	switch {
	case err == nil || f.closed:
	case len(f.faults) == maxErrors:
		f.faults, f.closed = append(f.faults, errMore), true
	default:
		f.faults = append(f.faults, errors.New(shorten(err.Error())))
		_, f.closed = errors.AsType[limitError](err)
	}
}

func (f *faultList) err() error { return errors.Join(f.faults...) }

// named puts a file's name in front of an error, in place of the system call and path that it may have.
func named(name string, err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// firstFew keeps a message short, and quick to write: an aggregate's takes time by the square of its faults.
func firstFew(faults field.ErrorList) field.ErrorList { return faults[:min(len(faults), maxErrors)] }

// shorten cuts the middle out of a message that quotes a huge value. Its start says where, and its end what.
func shorten(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes/2]+" ... "+message[len(message)-maxMessageBytes/2:], "")
}
