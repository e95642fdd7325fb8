# Three images. From the top of the checkout:
#   docker build -f deploy/docker/Dockerfile --target gateway    -t dragoman-gateway:0.4.0 .
#   docker build -f deploy/docker/Dockerfile --target worker-cpu -t dragoman-worker-cpu:0.4.0 .
#   docker build -f deploy/docker/Dockerfile --target worker-gpu -t dragoman-worker-gpu:0.4.0 .
FROM python:3.13-slim-bookworm AS base
RUN useradd --uid 10001 --user-group --create-home dragoman \
    && install --directory --owner dragoman --group dragoman /cache \
    && python -m venv /opt/dragoman
ENV PATH=/opt/dragoman/bin:$PATH \
    DRAGOMAN_CACHE_DIR=/cache/dragoman \
    HF_HOME=/cache/huggingface \
    DRAGOMAN_HOST=0.0.0.0 \
    DRAGOMAN_METRICS_PORT=9464 \
    DRAGOMAN_LOG_FORMAT=json
WORKDIR /home/dragoman
EXPOSE 9464
HEALTHCHECK --start-period=10m CMD ["python", "-c", \
    "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]
ENTRYPOINT ["dragoman"]

# The gateway and the CPU worker share the plain install, which has no torch.
FROM base AS plain
RUN --mount=target=/source pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM plain AS gateway
USER 10001:10001
EXPOSE 50051
CMD ["gateway"]

FROM plain AS worker-cpu
USER 10001:10001
ENV DRAGOMAN_DEVICE=cpu
CMD ["worker"]

# torch's wheels hold the CUDA libraries, and the container runtime supplies the driver.
# Triton compiles its launcher with gcc.
FROM base AS worker-gpu
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -r /var/lib/apt/lists/*
RUN --mount=target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[gpu]"
USER 10001:10001
ENV DRAGOMAN_DEVICE=cuda \
    TRITON_CACHE_DIR=/cache/triton \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["worker"]
