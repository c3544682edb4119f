FROM python:3.12-slim AS build
RUN python -m venv /opt/modelrank
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY modelrank modelrank
RUN /opt/modelrank/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.12-slim
COPY --from=build /opt/modelrank /opt/modelrank
RUN useradd --uid 1000 --home-dir /data --no-create-home modelrank \
    && install -d -o modelrank -g modelrank /data
ENV PATH=/opt/modelrank/bin:$PATH MODELRANK_HOME=/data MODELRANK_CACHE=/data/cache
USER modelrank
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=1m --timeout=30s --start-period=2m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["modelrank"]
# Open to the container's network only. Publishing the port decides who else can reach it.
CMD ["run", "--host", "0.0.0.0", "--port", "8000"]
