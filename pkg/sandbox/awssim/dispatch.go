package awssim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/fault"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/core"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/sqs"
	"github.com/fleetwright/fleetwright/pkg/sandbox/awssim/internal/wire"
)

const recentRequests = 2000

// credential reads the access key and the service from a signature, which is not itself verified.
var credential = regexp.MustCompile(`Credential=([^/]*)/[^/]*/[^/]*/([^/]*)/aws4_request`)

// parse finds the service and the action. Even with an error, the call has an API whose protocol can report it.
func (s *Simulator) parse(r *http.Request, body []byte) (call *core.Call, accessKey string, err error) {
	call = &core.Call{API: s.apis["sts"], Body: body, Host: cmp.Or(r.Host, r.URL.Host), Form: r.URL.Query()}
	signed := credential.FindStringSubmatch(r.Header.Get("Authorization"))
	if signed == nil {
		return call, "", wire.StatusErrorf(http.StatusForbidden, "MissingAuthenticationToken",
			"The request is not signed. Any access key will do.")
	}
	if s.apis[signed[2]] == nil {
		return call, "", wire.Errorf("UnsupportedOperation", "The simulator does not have the service %s.", signed[2])
	}
	call.API = s.apis[signed[2]]
	switch {
	case call.API.Protocol.IsQuery():
		form, err := url.ParseQuery(string(body))
		if err != nil {
			return call, "", wire.Errorf("MalformedQueryString", "%v", err)
		}
		maps.Copy(call.Form, form)
		call.Action = call.Form.Get("Action")
	case call.API.Protocol == wire.RESTJSON:
		route(call, r)
	default:
		_, call.Action, _ = strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	}
	if call.API.Actions[call.Action] == nil {
		return call, "", wire.Errorf("InvalidAction", "The simulator does not have the %s action %s.", call.API.Name, call.Action)
	}
	return call, signed[1], nil
}

// route sets the action of a REST call, and adds the parameters in its path to its form.
func route(call *core.Call, r *http.Request) {
	call.Action = r.Method + " " + r.URL.EscapedPath()
	sent := strings.Split(call.Action, "/")
	for pattern, action := range call.API.Routes {
		parts, found := strings.Split(pattern, "/"), url.Values{}
		matches := len(parts) == len(sent)
		for i := 0; matches && i < len(parts); i++ {
			if !strings.HasPrefix(parts[i], "{") {
				matches = parts[i] == sent[i]
				continue
			}
			value, err := url.PathUnescape(sent[i])
			found.Set(strings.Trim(parts[i], "{}"), value)
			matches = err == nil
		}
		if matches {
			call.Action = action
			maps.Copy(call.Form, found)
			return
		}
	}
}

// unreachable reports whether a call never arrives, as when a firewall drops its packets.
func (s *Simulator) unreachable(call *core.Call) bool {
	defer s.lock()()
	_, struck := s.world.Strike(fault.Unreachable, fault.Scope{Action: call.Name()})
	return struck || call.API.Name == "pricing" && !s.world.Region.HasPricing()
}

func (s *Simulator) arrive(call *core.Call, accessKey string) (Request, Hooks) {
	defer s.lock()()
	call.Caller = s.iam.Caller(accessKey)
	return Request{Time: s.world.Now, Action: call.Name(), AccessKey: accessKey, Body: string(call.Body)}, s.hooks
}

// result is what came of a call.
type result struct {
	request Request
	id      string
	reply   wire.Reply
	// pollFor is how long a long poll keeps waiting for a better reply than this one.
	pollFor time.Duration
	// lost is set when the reply is not to arrive.
	lost error
}

// answer runs a call, with the faults that strike it, and records it.
func (s *Simulator) answer(call *core.Call, request Request) result {
	defer s.lock()()
	s.calls++
	res := result{request: request, id: fmt.Sprintf("00000000-0000-4000-8000-%012x", s.calls)}
	if err := s.admit(call); err != nil {
		res.write(call, nil, err)
	} else {
		s.run(call, &res)
		if _, lost := s.world.Strike(fault.LoseReply, fault.Scope{Action: call.Name()}); lost {
			res.lost, res.pollFor = errors.New("the reply was lost"), 0
		}
	}
	s.log.Counts[request.Action]++
	s.log.Recent = append(s.log.Recent[max(len(s.log.Recent)+1-recentRequests, 0):], res.request)
	return res
}

// answerAgain runs a long poll's call again.
func (s *Simulator) answerAgain(call *core.Call, res *result) {
	defer s.lock()()
	s.run(call, res)
}

func (s *Simulator) run(call *core.Call, res *result) {
	output, err := call.API.Actions[call.Action](call)
	res.write(call, output, err)
}

func (s *Simulator) admit(call *core.Call) error {
	protocol, subject := call.API.Protocol, fault.Scope{Action: call.Name()}
	if _, struck := s.world.Strike(fault.Throttle, subject); struck {
		return protocol.Throttled()
	}
	switch f, struck := s.world.Strike(fault.FailCall, subject); {
	case struck && f.Code != "":
		return wire.Errorf(f.Code, "The simulator was told to fail this call.")
	case struck:
		return protocol.Internal()
	case call.API.Admit != nil:
		return call.API.Admit(call)
	}
	return nil
}

// write encodes the reply while the lock is held, since an output may point into the simulator's state.
func (r *result) write(call *core.Call, output any, err error) {
	received, _ := output.(sqs.Received)
	r.pollFor = received.PollFor
	if err == nil {
		r.reply = call.API.Protocol.Succeed(call.Action, r.id, output)
		return
	}
	refusal := wire.AsError(err)
	r.reply = call.API.Protocol.Fail(r.id, refusal)
	r.request.ErrorCode, r.request.ErrorMessage = refusal.Code, refusal.Message
}
