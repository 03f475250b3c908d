# An image for development and for applications' tests. docs/container.md explains it.
# Build it at the top of the source tree:
#
#   docker build --tag duemq --file conf/container/Dockerfile .

FROM docker.io/library/rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --locked --release --package duemq && conf/container/assemble target/release /image

FROM scratch
COPY --from=build /image /
ENV PATH=/usr/bin
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME ["/var/lib/duemq"]
# The name server, the broker's two ports, the port for clients on the host, gRPC with HTTP, and the console.
EXPOSE 9876 10911 10909 19876 8081 5557
HEALTHCHECK --interval=5s --timeout=5s --start-period=1m CMD ["duemq", "status"]
ENTRYPOINT ["duemq"]
CMD ["up"]
