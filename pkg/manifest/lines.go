package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
)

// textBlock is a run of whole lines.
type textBlock struct {
	text []byte
	// line is the number of its first line.
	line int
}

// content drops the document marker, directives, comments and blank lines that a block starts with.
func (p textBlock) content() textBlock {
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

// beginsWith reports whether text starts with token as a word of its own.
func beginsWith(text []byte, token string) bool {
	rest, found := bytes.CutPrefix(text, []byte(token))
	return found && (len(rest) == 0 || strings.IndexByte(" \t\r\n", rest[0]) >= 0)
}

func startsDocument(line []byte) bool {
	return len(line) > 0 && line[0] != ' ' && (beginsWith(line, "---") || beginsWith(line, "..."))
}

// blockScanner cuts text into blocks. A new block begins at each line for which starts is true.
type blockScanner struct {
	lines  *bufio.Reader
	starts func(line []byte) bool
	// line is the number of the line that Read has come to.
	line int
	// unread is what Read has yet to return of that line.
	unread []byte
	// midLine is true when unread begins in the middle of a line, and atCut when it begins a new block.
	midLine, atCut bool
	// unindent drops the indentation from the rest of the current block.
	unindent bool
	err      error
	buffer   bytes.Buffer
}

func newBlockScanner(in io.Reader, line int, starts func(line []byte) bool) *blockScanner {
	return &blockScanner{lines: bufio.NewReader(in), starts: starts, line: line}
}

// each yields the blocks, whose text holds until the next one. Of a block longer than MaxYAMLBytes it
// yields the start, and Read returns the rest.
func (c *blockScanner) each(yield func(textBlock) error) error {
	for c.fill(); len(c.unread) > 0; c.fill() {
		line := c.line
		c.atCut, c.unindent = false, false
		c.buffer.Reset()
		if _, err := c.buffer.ReadFrom(io.LimitReader(c, MaxYAMLBytes+1)); err != nil {
			return err
		}
		if err := yield(textBlock{c.buffer.Bytes(), line}); err != nil {
			return err
		}
	}
	if errors.Is(c.err, io.EOF) {
		return nil
	}
	return c.err
}

// Read reads up to the end of the current block.
func (c *blockScanner) Read(p []byte) (n int, err error) {
	for c.fill(); n < len(p); c.fill() {
		switch {
		case c.atCut:
			return n, io.EOF
		case len(c.unread) == 0:
			return n, c.err
		}
		copied := copy(p[n:], c.unread)
		n += copied
		c.unread = c.unread[copied:]
		c.midLine = p[n-1] != '\n'
		if !c.midLine {
			c.line++
		}
	}
	return n, nil
}

func (c *blockScanner) fill() {
	if len(c.unread) > 0 || c.err != nil {
		return
	}
	c.unread, c.err = c.lines.ReadSlice('\n')
	if c.err != nil && errors.Is(c.err, bufio.ErrBufferFull) {
		c.err = nil
	}
	c.atCut = !c.midLine && len(c.unread) > 0 && c.starts(c.unread)
	if c.unindent && !c.midLine {
		c.unread = unindented(c.unread)
	}
}

// unindented leaves at least one byte of a line. It takes kubectl's four spaces at a time, which is faster than bytes.TrimLeft.
func unindented(line []byte) []byte {
	for len(line) > 4 && string(line[:4]) == "    " {
		line = line[4:]
	}
	return line
}
