FROM debian:12-slim AS build
WORKDIR /src
COPY scripts/install-deps scripts/
RUN scripts/install-deps
COPY . .
RUN cmake --preset release \
 && cmake --build --preset release --parallel "$(nproc)" \
 && packaging/make-image-root build/release/eventpiped /image

FROM scratch
COPY --from=build /image /
USER 1654:1654
# Without policies in /etc/eventpiped, the built-in ones watch $TMPDIR and write to ./traces.
WORKDIR /
ENV PATH=/usr/bin TMPDIR=/diag EVENTPIPED_STATE_DIRECTORY=/var/lib/eventpiped
ENTRYPOINT ["/usr/bin/eventpiped"]
CMD ["run", "--keep-going"]
