# Build from the repository's root: docker build -f deploy/Dockerfile -t dpvar .
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY core core
COPY store store
COPY worker worker
COPY service service
RUN python -m venv /opt/dpvar
RUN /opt/dpvar/bin/pip install --no-cache-dir --compile --constraint requirements.lock ".[postgres,s3]"

FROM python:3.11-slim
COPY --from=build /opt/dpvar /opt/dpvar
RUN useradd --uid 10001 --no-create-home dpvar && install -d -o dpvar -m 700 /data
# The kernels are compiled for the CPU at hand on first start, and need a writable place for it.
ENV PATH=/opt/dpvar/bin:$PATH DPVAR_DATA_DIR=/data NUMBA_CACHE_DIR=/data/numba
USER 10001
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["dpvar"]
CMD ["serve", "--host", "0.0.0.0"]
