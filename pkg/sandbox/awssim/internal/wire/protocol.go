package wire

import (
	"encoding/json"
	"net/http"
	"reflect"
)

// Protocol is one of the ways that AWS's services talk.
type Protocol int

// The protocols.
const (
	EC2Query Protocol = iota
	Query
	JSON10
	JSON11
	RESTJSON
)

// Reply is an HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// IsQuery reports whether requests are forms, and replies XML.
func (p Protocol) IsQuery() bool { return p == EC2Query || p == Query }

// Succeed writes the result of an action, which is a struct or a pointer to one.
func (p Protocol) Succeed(action, requestID string, result any) Reply {
	if !p.IsQuery() {
		return p.replyJSON(http.StatusOK, requestID, result)
	}
	w := &xmlWriter{ec2: p == EC2Query}
	value := reflect.Indirect(reflect.ValueOf(result))
	w.within(action+"Response", func() {
		if w.ec2 {
			w.text("requestId", requestID)
			w.fields(value)
			return
		}
		w.element(action+"Result", "", value)
		w.within("ResponseMetadata", func() { w.text("RequestId", requestID) })
	})
	return p.reply(http.StatusOK, requestID, w.Bytes())
}

// Fail writes an error.
func (p Protocol) Fail(requestID string, e *Error) Reply {
	if !p.IsQuery() {
		reply := p.replyJSON(e.Status, requestID, struct {
			Type    string `json:"__type"`
			Message string `json:"message"`
		}{e.Code, e.Message})
		reply.Header.Set("X-Amzn-Errortype", e.Code)
		if e.QueryCode != "" {
			reply.Header.Set("X-Amzn-Query-Error", e.QueryCode+";"+e.blame())
		}
		return reply
	}
	w := &xmlWriter{}
	details := func() {
		w.text("Code", e.Code)
		w.text("Message", e.Message)
	}
	if p == EC2Query {
		w.within("Response", func() {
			w.within("Errors", func() { w.within("Error", details) })
			w.text("RequestID", requestID)
		})
	} else {
		w.within("ErrorResponse", func() {
			w.within("Error", func() { w.text("Type", e.blame()); details() })
			w.text("RequestId", requestID)
		})
	}
	return p.reply(e.Status, requestID, w.Bytes())
}

func (p Protocol) replyJSON(status int, requestID string, value any) Reply {
	body, err := json.Marshal(value)
	if err != nil {
		return p.Fail(requestID, p.Internal())
	}
	return p.reply(status, requestID, body)
}

func (p Protocol) reply(status int, requestID string, body []byte) Reply {
	contentType := [...]string{
		EC2Query: "text/xml;charset=UTF-8", Query: "text/xml", RESTJSON: "application/json",
		JSON10: "application/x-amz-json-1.0", JSON11: "application/x-amz-json-1.1",
	}[p]
	return Reply{status, http.Header{"Content-Type": {contentType}, "X-Amzn-Requestid": {requestID}}, body}
}
