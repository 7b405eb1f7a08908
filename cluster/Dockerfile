# One image for every node, under KubeRay or the launcher. It has never been built. From the repository's root:
#   docker build --file cluster/Dockerfile --tag YOUR_REGISTRY/iris-ray:0.1.0 .
# Ray's own image has the user and the login shell that both expect. Its GPU build has nvcc, which DeepSpeed looks for.
ARG BASE=rayproject/ray:2.61.0-py311-gpu
FROM ${BASE}

USER root
COPY --chown=root cluster/install.sh /usr/local/bin/install-iris-ray
RUN install-iris-ray system && rm -rf /var/lib/apt/lists/* && install --directory --owner ray /opt/iris-ray
USER ray
WORKDIR /opt/iris-ray

# The largest download has a layer of its own, which a change to the code leaves cached. boto3 is for the launcher.
COPY --chown=ray constraints.txt ./
RUN install-iris-ray torch && pip install --no-cache-dir --constraint constraints.txt boto3

COPY --chown=ray pyproject.toml README.md LICENSE ./
COPY --chown=ray iris_ray iris_ray
RUN install-iris-ray package && rm -r iris_ray

COPY --chown=ray jobs jobs
COPY --chown=ray serve_configs serve_configs

ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled
