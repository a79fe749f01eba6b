# The server. See "In a container" in docs/deployment.md.

# DuckDB is linked through cgo against glibc, so both stages use one release of Debian.
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=1 go build -buildvcs=false -trimpath -ldflags='-s -w' -o /out/wapgate ./cmd/wapgate

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 wapgate \
    && useradd --uid 10001 --gid 10001 --create-home --no-log-init wapgate \
    && install -d -o 10001 -g 10001 /var/cache/wapgate
COPY --from=build /out/wapgate /usr/local/bin/wapgate

# A number, so that Kubernetes can tell that it isn't root.
USER 10001:10001
WORKDIR /home/wapgate
ENV WAPGATE_CONFIG=/etc/wapgate/wapgate.yaml WAPGATE_CACHE=/var/cache/wapgate
EXPOSE 8470
ENTRYPOINT ["wapgate"]
CMD ["serve", "--listen", "0.0.0.0:8470", "--format", "json"]
