package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// passage is a run of whole lines.
type passage struct {
	text []byte
	// line is the number of its first line.
	line int
}

// content drops the document marker, directives, comments and blank lines that a passage starts with.
func (p passage) content() passage {
	if startsDocument(p.text) {
		p.text = p.text[3:]
	}
	for line := range bytes.Lines(p.text) {
		if text := bytes.TrimSpace(line); len(text) > 0 && text[0] != '#' && line[0] != '%' {
			break
		}
		p.text, p.line = p.text[len(line):], p.line+1
	}
	return p
}

// beginsWith reports whether text starts with mark as a word of its own.
func beginsWith(text []byte, mark string) bool {
	rest, found := bytes.CutPrefix(text, []byte(mark))
	return found && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

func startsDocument(line []byte) bool { return beginsWith(line, "---") || beginsWith(line, "...") }

// cutter cuts text into passages, before each line that starts a new one.
type cutter struct {
	lines  *bufio.Reader
	starts func(line []byte) bool
	// line is the number of the line that Read has come to.
	line int
	// unread is what Read has yet to return of that line.
	unread []byte
	// midLine is true when unread is not where its line starts, and atCut when it is where a passage does.
	midLine, atCut bool
	// unindent drops the indentation from the rest of the current passage.
	unindent bool
	err      error
	buffer   bytes.Buffer
}

func newCutter(in io.Reader, line int, starts func(line []byte) bool) *cutter {
	return &cutter{lines: bufio.NewReader(in), starts: starts, line: line}
}

// each yields the passages, whose text holds until the next one. Of a passage longer than MaxYAMLBytes it
// yields the start, and Read returns the rest.
func (c *cutter) each(yield func(passage) error) error {
	for c.fill(); len(c.unread) > 0; c.fill() {
		line := c.line
		c.atCut, c.unindent = false, false
		c.buffer.Reset()
		if _, err := c.buffer.ReadFrom(io.LimitReader(c, MaxYAMLBytes+1)); err != nil {
			return err
		}
		if err := yield(passage{c.buffer.Bytes(), line}); err != nil {
			return err
		}
	}
	if errors.Is(c.err, io.EOF) {
		return nil
	}
	return c.err
}

// Read reads up to the end of the current passage.
func (c *cutter) Read(p []byte) (n int, err error) {
	for c.fill(); n < len(p); c.fill() {
		switch {
		case c.atCut:
			return n, io.EOF
		case len(c.unread) == 0:
			return n, c.err
		}
		copied := copy(p[n:], c.unread)
		n, c.unread = n+copied, c.unread[copied:]
		if c.midLine = p[n-1] != '\n'; !c.midLine {
			c.line++
		}
	}
	return n, nil
}

func (c *cutter) fill() {
	if len(c.unread) > 0 || c.err != nil {
		return
	}
	if c.unread, c.err = c.lines.ReadSlice('\n'); c.err != nil && errors.Is(c.err, bufio.ErrBufferFull) {
		c.err = nil
	}
	c.atCut = !c.midLine && len(c.unread) > 0 && c.starts(c.unread)
	for c.unindent && !c.midLine && len(c.unread) > 1 && c.unread[0] == ' ' {
		c.unread = c.unread[1:]
	}
}
