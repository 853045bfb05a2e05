ARG GO_IMAGE=golang:1.27

FROM ${GO_IMAGE} AS build
ENV CGO_ENABLED=0
# A new volume takes its owner from the directory that it covers.
WORKDIR /empty
WORKDIR /src
COPY go.mod go.sum ./
RUN ["go", "mod", "download"]
COPY . .
RUN ["go", "build", "-ldflags=-s -w", "-o", "/millrace", "./cmd/millrace"]

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build --chown=65532:65532 /empty /secrets
COPY --from=build /millrace /usr/bin/millrace
USER 65532:65532
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["millrace"]
