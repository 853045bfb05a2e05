package broker

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// The users of a node. All but the subscriber share one password.
const (
	logUser        = "millrace"
	changesUser    = "millrace-changes"
	systemUser     = "millrace-system"
	routeUser      = "millrace-route"
	subscriberUser = "subscriber"
)

// accounts keeps three subject spaces apart. Permissions could not: a stream's name is one token, so
// no wildcard picks out the change streams, and JetStream publishes to whatever reply subject a
// client names. A subscriber's account holds no stream, so its replies can reach none.
const accounts = `
system_account: SYSTEM
accounts {
	SYSTEM {}
	LOG { jetstream: enabled }
	CHANGES {
		jetstream: enabled
		exports: [
			{stream: "_INBOX.>", accounts: [SUBSCRIBERS]}
			%s
		]
	}
	SUBSCRIBERS {
		imports: [
			{stream: {account: CHANGES, subject: "_INBOX.>"}}
			%s
		]
	}
}`

const (
	pullRequest = "$JS.API.CONSUMER.MSG.NEXT.*.*"
	guardPrefix = "millrace.guard."
	guardLimit  = 5 * time.Second
)

var (
	// openRequests go straight to JetStream. Listing consumers is not among them, as it would give
	// away the names of the services' own.
	openRequests = []string{
		"$JS.API.INFO",
		"$JS.API.STREAM.NAMES", "$JS.API.STREAM.LIST", "$JS.API.STREAM.INFO.*", "$JS.API.STREAM.MSG.GET.*",
		"$JS.API.CONSUMER.INFO.*.*", "$JS.API.CONSUMER.DELETE.*.*", pullRequest,
		"$JS.API.CONSUMER.PAUSE.*.*", "$JS.API.CONSUMER.RESET.*.*", "$JS.API.CONSUMER.UNPIN.*.*",
		"$JS.ACK.>", "$JS.FC.>",
	}
	// guardedRequests go through guardConsumers.
	guardedRequests = []string{"$JS.API.CONSUMER.CREATE.>", "$JS.API.CONSUMER.DURABLE.CREATE.>"}
)

func (config ServerConfig) addAccounts(options *server.Options) error {
	var exports, imports strings.Builder
	share := func(subject, target string) {
		replies := "singleton"
		if subject == pullRequest {
			replies = "stream" // for which the node remembers the request for minutes
		}
		fmt.Fprintf(&exports, "{service: %q, response_type: %s, accounts: [SUBSCRIBERS]}\n", target, replies)
		fmt.Fprintf(&imports, "{service: {account: CHANGES, subject: %q}, to: %q}\n", target, subject)
	}
	for _, subject := range openRequests {
		share(subject, subject)
	}
	for _, subject := range guardedRequests {
		share(subject, guardPrefix+subject)
	}
	if err := options.ProcessConfigString(fmt.Sprintf(accounts, &exports, &imports)); err != nil {
		return err
	}
	addUser := func(name, password, account string, permissions *server.Permissions) {
		i := slices.IndexFunc(options.Accounts, func(a *server.Account) bool { return a.Name == account })
		options.Users = append(options.Users, &server.User{Username: name, Password: password, Account: options.Accounts[i], Permissions: permissions})
	}
	addUser(logUser, config.Password, "LOG", nil)
	addUser(changesUser, config.Password, "CHANGES", nil)
	addUser(systemUser, config.Password, "SYSTEM", nil)
	if config.SubscriberPassword == "" {
		if config.Password != "" && !config.SubscribersOnly {
			return nil
		}
		options.NoAuthUser = subscriberUser // bind keeps such a node on loopback
	}
	addUser(subscriberUser, config.SubscriberPassword, "SUBSCRIBERS", &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: slices.Concat(openRequests, guardedRequests)},
		Subscribe: &server.SubjectPermission{Allow: []string{nats.InboxPrefix + ">"}},
	})
	return nil
}

// guardConsumers passes on subscribers' requests for consumers that deliver only to subscribers.
// JetStream would let a push consumer of one change stream name the subject of another.
func (s *Server) guardConsumers(logger *slog.Logger) (err error) {
	if s.guard, err = s.dial(changesUser, logger); err != nil {
		return err
	}
	_, err = s.guard.QueueSubscribe(guardPrefix+">", "guard", func(request *nats.Msg) {
		if refusal := checkConsumer(request.Data); refusal != nil {
			body, _ := json.Marshal(server.ApiResponse{Type: server.JSApiConsumerCreateResponseType, Error: refusal}) // plain fields
			_ = request.Respond(body)                                                                                 // a lost reply is the subscriber's timeout
		} else if reply, err := s.guard.Request(strings.TrimPrefix(request.Subject, guardPrefix), request.Data, guardLimit); err == nil {
			_ = request.Respond(reply.Data)
		}
	})
	if err != nil {
		return err
	}
	return s.guard.Flush()
}

// checkConsumer decodes into the server's own type, so that both read a request alike.
func checkConsumer(body []byte) *server.ApiError {
	var request server.CreateConsumerRequest
	if err := json.Unmarshal(body, &request); err != nil {
		return server.NewJSInvalidJSONError(err)
	}
	switch config := request.Config; {
	case config.DeliverSubject != "" && !strings.HasPrefix(config.DeliverSubject, nats.InboxPrefix):
		return server.NewJSConsumerCreateError(fmt.Errorf("a subscriber's deliver subject must begin with %s", nats.InboxPrefix))
	case config.Direct || config.Sourcing: // the server's own kinds, which escape the limit on consumers
		return server.NewJSConsumerCreateError(fmt.Errorf("a %s may create only ordinary consumers", subscriberUser))
	}
	return nil
}
