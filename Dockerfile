# The files of `make image`, for a machine that has a container engine and no Linux toolchain.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN make image

FROM scratch
COPY --from=build /source/dist/image/ /
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/tranche-controller"]
