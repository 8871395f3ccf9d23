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
func (block textBlock) content() textBlock {
	if startsDocument(block.text) {
		block.text = block.text[3:]
	}
	for line := range bytes.Lines(block.text) {
		if text := bytes.TrimSpace(line); len(text) > 0 && text[0] != '#' && line[0] != '%' {
			break
		}
		block.text, block.line = block.text[len(line):], block.line+1
	}
	return block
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
func (s *blockScanner) each(yield func(textBlock) error) error {
	for s.fill(); len(s.unread) > 0; s.fill() {
		line := s.line
		s.atCut, s.unindent = false, false
		s.buffer.Reset()
		if _, err := s.buffer.ReadFrom(io.LimitReader(s, MaxYAMLBytes+1)); err != nil {
			return err
		}
		if err := yield(textBlock{s.buffer.Bytes(), line}); err != nil {
			return err
		}
	}
	if errors.Is(s.err, io.EOF) {
		return nil
	}
	return s.err
}

// Read reads up to the end of the current block.
func (s *blockScanner) Read(p []byte) (n int, err error) {
	for s.fill(); n < len(p); s.fill() {
		switch {
		case s.atCut:
			return n, io.EOF
		case len(s.unread) == 0:
			return n, s.err
		}
		copied := copy(p[n:], s.unread)
		n += copied
		s.unread = s.unread[copied:]
		s.midLine = p[n-1] != '\n'
		if !s.midLine {
			s.line++
		}
	}
	return n, nil
}

func (s *blockScanner) fill() {
	if len(s.unread) > 0 || s.err != nil {
		return
	}
	s.unread, s.err = s.lines.ReadSlice('\n')
	if s.err != nil && errors.Is(s.err, bufio.ErrBufferFull) {
		s.err = nil
	}
	s.atCut = !s.midLine && len(s.unread) > 0 && s.starts(s.unread)
	if s.unindent && !s.midLine {
		s.unread = unindented(s.unread)
	}
}

// unindented leaves at least one byte of a line. It takes kubectl's four spaces at a time, which is faster than bytes.TrimLeft.
func unindented(line []byte) []byte {
	for len(line) > 4 && string(line[:4]) == "    " {
		line = line[4:]
	}
	return line
}
