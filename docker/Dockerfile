# The CUDA worker, as a file or as an image. Build from the repository's root; see docs/executors.md.
FROM nvidia/cuda:13.0.2-devel-ubuntu22.04 AS build
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl
RUN curl --proto '=https' --fail https://sh.rustup.rs | sh -s -- -y --profile minimal --default-toolchain 1.96.0
WORKDIR /source
COPY . .
# 90 for an H100 or H200, 80 for an A100, 86 for an A40, and 89 for an L40S or RTX 4090.
ARG CUDA_COMPUTE_CAP=90
RUN /root/.cargo/bin/cargo build --locked --release --package spillway-worker --features cuda \
    && strip target/release/spillway-worker

FROM scratch AS file
COPY --from=build /source/target/release/spillway-worker /

FROM nvidia/cuda:13.0.2-runtime-ubuntu22.04 AS image
# Each pod makes its own host keys.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates curl openssh-server \
    && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_*
COPY --from=file /spillway-worker /usr/local/bin/
COPY docker/start.sh /start.sh
CMD ["bash", "/start.sh"]
