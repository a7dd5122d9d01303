# podman build --tag lastword .        (or: docker build --file Containerfile --tag lastword .)
# podman run --volume lastword:/data --publish 127.0.0.1:8484:8484 --stop-timeout 320 lastword

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /usr/local

FROM docker.io/library/debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data lastword \
    && install --directory --owner lastword --mode 700 /data
COPY --from=build /usr/local/bin/lastword /usr/local/bin/
USER 10001
ENV LASTWORD_HOME=/data
WORKDIR /data
VOLUME /data
EXPOSE 8484
ENTRYPOINT ["lastword"]
CMD ["serve", "--listen", "0.0.0.0:8484"]
