# From the repository's root:
#
#   docker build --file examples/deploy/Dockerfile --tag feedloom .
#   docker run --name feedloom --publish 127.0.0.1:8080:8080 --volume feedloom:/data feedloom
#   docker exec feedloom cat /data/admin.key

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
# For TLS to PostgreSQL and Redis.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /source/target/release/feedloom /usr/local/bin/
RUN install --directory --owner 10001 --group 10001 --mode 700 /data
USER 10001:10001
ENV FEEDLOOM_DATA=/data FEEDLOOM_LISTEN=0.0.0.0:8080
VOLUME /data
EXPOSE 8080
ENTRYPOINT ["feedloom"]
CMD ["serve"]
