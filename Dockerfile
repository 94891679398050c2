FROM rust:1.95-bookworm AS builder
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked \
    && config/image/assemble-rootfs target/release/segmentry /rootfs

# e2e/testbed/image builds everything from here down, around a local binary.
FROM scratch
COPY --from=builder /rootfs/ /
LABEL org.opencontainers.image.title="Segmentry" \
      org.opencontainers.image.licenses="Apache-2.0"
ENV PATH=/usr/local/bin
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/segmentry"]
