# From the checkout's root: docker build -f deploy/docker/Dockerfile -t sisobus .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY sisobus sisobus
COPY workers workers
RUN python -m venv /opt/sisobus \
 && /opt/sisobus/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
# redis-server is for `docker run` without Compose, where the hub embeds it.
RUN apt-get update \
 && apt-get install -y --no-install-recommends git openssh-client openssl redis-server tini tmux \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 --shell /bin/bash sisobus \
 && install -d -o sisobus -g sisobus -m 700 /data /archive /work \
 && install -d -o sisobus -g sisobus -m 755 /scrape
COPY --from=build /opt/sisobus /opt/sisobus
COPY deploy/docker/entrypoint.sh /usr/local/bin/sisobus-entrypoint
ENV PATH=/opt/sisobus/bin:$PATH LANG=C.UTF-8 SISOBUS_HOME=/data SISOBUS_PORT=7410
USER 1000
WORKDIR /work
VOLUME /data
HEALTHCHECK --start-period=2m CMD ["python", "-c", "import os, urllib.request as web; web.urlopen(f'http://127.0.0.1:{os.environ[\"SISOBUS_PORT\"]}/healthz', timeout=10)"]
# The hub, Redis and tmux are nobody's children, so something must reap them.
ENTRYPOINT ["tini", "--"]
CMD ["sisobus-entrypoint"]
