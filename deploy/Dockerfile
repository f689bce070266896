# From the repository's root: docker build -f deploy/Dockerfile -t unstale .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock LICENSE README.md ./
COPY crates crates
RUN cargo install --locked --path crates/unstale --root /usr/local

FROM debian:bookworm-slim
# Pass BROWSER=chromium for pages that need JavaScript.
ARG BROWSER=""
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates $BROWSER \
    && rm -rf /var/lib/apt/lists/* && useradd --create-home --home-dir /index unstale
COPY --from=build /usr/local/bin/unstale /usr/local/bin/
COPY deploy/chromium-flags.sh /etc/chromium.d/unstale
USER unstale
WORKDIR /index
VOLUME /index
EXPOSE 7878
ENTRYPOINT ["unstale"]
CMD ["serve", "--listen", "0.0.0.0:7878"]
