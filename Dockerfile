FROM rust:1-trixie AS build
WORKDIR /src
COPY . .
RUN cargo install --locked --path . --root /out

FROM debian:trixie-slim
# Certificates are for TLS servers and webhooks, and time zones for TTLs that end at midnight.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/keyward /usr/local/bin/keyward
# This user can't write to /work, so a change can't leave its journal where it would vanish with the container.
WORKDIR /work
USER 65534:65534
ENTRYPOINT ["keyward"]
CMD ["--help"]
