package api

// Decode reads a request as JSON does, for an operation that writes its own reply.
func Decode[Request any](call *Call) (request Request, err error) {
	err = decode(call.Body, &request)
	return request, err
}
