FROM rust:1.100-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends libsasl2-dev libsasl2-modules-gssapi-mit
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo build --release --locked --bin cgscaler && \
    packaging/gather-rootfs target/release/cgscaler /rootfs

# The tests build this stage as it stands, with `build` replaced by a folder from gather-rootfs.
FROM scratch
COPY --from=build /rootfs /
LABEL org.opencontainers.image.title="cgscaler" \
      org.opencontainers.image.description="A Kubernetes operator that scales Kafka consumer groups" \
      org.opencontainers.image.licenses="Apache-2.0"
ENV PATH=/usr/local/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["/usr/local/bin/cgscaler"]
CMD ["run"]
