# From the project's root: docker build -f docker/Dockerfile -t promsel .
# See docs/docker.md.

FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/install.sh scripts/
RUN scripts/install.sh build
COPY CMakeLists.txt ./
COPY storage storage
COPY compute compute
COPY thrift thrift
COPY server server
COPY packaging packaging
RUN cmake -S . -B build -G Ninja -DBUILD_TESTING=OFF \
 && cmake --build build --target promsel --parallel "$(nproc)" \
 && cmake --install build --strip --component program

# For compose.cluster.yaml: the same etcd that the tests run.
FROM debian:12-slim AS etcd
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends etcd-server \
 && rm -rf /var/lib/apt/lists/*
COPY docker/healthcheck.sh /usr/local/bin/healthcheck
USER etcd
VOLUME /var/lib/etcd
HEALTHCHECK --interval=2s --start-period=30s CMD ["healthcheck", "2379", "/health"]
ENTRYPOINT ["etcd"]

# And the same Kafka broker.
FROM debian:12-slim AS kafka-jars
WORKDIR /src
COPY scripts/install.sh scripts/
COPY scripts/requirements/kafka.xml scripts/requirements/
# Java's packages do not install without this folder, which the slim image lacks.
RUN mkdir -p /usr/share/man/man1 && scripts/install.sh kafka /opt

FROM debian:12-slim AS kafka
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends openjdk-17-jre-headless \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o nobody /var/lib/kafka
COPY --from=kafka-jars /opt/kafka /opt/kafka
COPY scripts/kafka.sh /usr/local/bin/
USER nobody
VOLUME /var/lib/kafka
ENTRYPOINT ["kafka.sh", "/opt/kafka", "/var/lib/kafka"]

FROM debian:12-slim AS promsel
# libsoup's package depends on some session bus, never used here. The default one brings systemd.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      dbus-x11 libedit2 libglib2.0-0 libpcre2-8-0 libprotobuf-c1 librdkafka1 librocksdb7.8 \
      libsoup-3.0-0 libssl3 libthrift-c-glib0 libxxhash0 libyajl2 libzstd1 tzdata zlib1g \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /var/lib/promsel --shell /usr/sbin/nologin promsel \
 && install -d -o promsel -g promsel /var/lib/promsel
COPY --from=build /usr/local/bin/promsel /usr/local/bin/
COPY docker/healthcheck.sh /usr/local/bin/healthcheck
COPY LICENSE /usr/local/share/doc/promsel/
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# Every command's default data directory, ./promsel-data, is then in the volume.
WORKDIR /var/lib/promsel
VOLUME /var/lib/promsel
EXPOSE 9090 9091 9180 9190
HEALTHCHECK --interval=5s --start-period=60s CMD ["healthcheck", "9180", "/healthz"]
ENTRYPOINT ["promsel"]
# A published port reaches no loopback. docs/docker.md shows how to serve with tokens instead.
CMD ["serve", "--listen", "0.0.0.0", "--insecure"]
